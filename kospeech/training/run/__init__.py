"""The loop, with its checkpoints and its logs."""
