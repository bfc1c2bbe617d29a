"""Reviewing the roofs that are proposed as missing from a result."""
