"""The Locate dock."""
