"""What runs a model on short clips."""
