"""The methods behind the review: snapping a dropped building, and the layer's prior."""
