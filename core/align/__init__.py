"""Moving footprints onto roofs."""
