"""Reading, encoding and writing tables."""
