"""RoofPin without QGIS: the library, the command and the cluster."""
