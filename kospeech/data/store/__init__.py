"""A prepared corpus on disk."""
