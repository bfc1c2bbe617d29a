"""Pretrained networks and picture operations, which Locate and the roof tools share."""
