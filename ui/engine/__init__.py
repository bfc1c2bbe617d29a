"""The Engine dock."""
