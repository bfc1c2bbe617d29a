"""Reviewing a result of Align: what is left, decisions, and what they teach."""
