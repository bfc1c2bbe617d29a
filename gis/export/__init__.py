"""Shipping a result: to a file, or back into the layer that it came from."""
