"""Docks and map tools. They call `gis` and hold no method logic."""
