"""The engine: arrays and dataclasses in and out. Nothing here imports QGIS or Qt."""
