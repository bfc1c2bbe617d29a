"""The order of work, for QGIS and for the library alike. It needs only NumPy."""
