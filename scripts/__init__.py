"""Development tools; none of this is packaged."""
