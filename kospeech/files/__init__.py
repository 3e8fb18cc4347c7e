"""Reading users' text files, and writing our own safely."""
