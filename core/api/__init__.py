"""Requests, results and their wire format. NumPy only, because QGIS imports this too."""
