"""What both front ends share when they write a layer."""
