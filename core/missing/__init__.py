"""Finding the roofs that a layer lacks: the method."""
