"""OMAF's third stage: a network that predicts each building's offset from the imagery."""
