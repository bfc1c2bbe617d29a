"""The Review dock and its map tool."""
