"""Locate on QGIS layers: the search area, the conversation with the engine, and the results."""
