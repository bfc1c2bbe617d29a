"""Align on QGIS layers: `run.Alignment` is the way in."""
