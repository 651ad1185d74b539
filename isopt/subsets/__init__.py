"""Column generation where a column is a subset of the training rows: its masters, rules, pricers and steps."""
