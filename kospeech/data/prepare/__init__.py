"""From a corpus to a store."""
