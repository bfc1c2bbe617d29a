"""Training TROGeo and evaluating Locate, with or without QGIS."""
