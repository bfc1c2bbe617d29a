"""Finding the roofs that a layer lacks: the order of work."""
