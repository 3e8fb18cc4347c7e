"""What a prepared corpus holds, and what in it looks wrong."""
