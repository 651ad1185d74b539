"""Batched scoring of columns, the teacher, splits and intervals."""
