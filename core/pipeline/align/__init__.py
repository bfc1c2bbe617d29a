"""A run of Align: lay the footprints out, measure them tile by tile, and solve."""
