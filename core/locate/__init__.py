"""Finding the object under a click in a photo on overhead imagery."""
