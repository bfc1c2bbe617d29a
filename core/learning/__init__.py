"""What all training shares: saving, resuming, and working in several processes."""
