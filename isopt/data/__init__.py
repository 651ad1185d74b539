"""The training rows in memory: their encoding, target and groups, and subsets of them."""
