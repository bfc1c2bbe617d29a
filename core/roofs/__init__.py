"""What a roof looks like from above, and its outline. Locate and Review both use this."""
