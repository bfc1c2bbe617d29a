"""The Locate panel."""
