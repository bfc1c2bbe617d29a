"""A run of Locate: choose the ground to search, and find each click on it."""
