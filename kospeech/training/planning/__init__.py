"""What is worked out before the first update."""
