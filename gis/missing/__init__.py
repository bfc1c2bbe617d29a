"""Finding the roofs that a layer lacks, in QGIS."""
