"""Reading audio, and turning it into features."""
