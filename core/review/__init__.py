"""The methods behind the review: snapping, fitting an outline to edges, and a layer's offsets."""
