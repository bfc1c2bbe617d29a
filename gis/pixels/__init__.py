"""The sources of pixels in QGIS. They only read."""
