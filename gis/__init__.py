"""QGIS without widgets: layers in, engine requests, layers out."""
