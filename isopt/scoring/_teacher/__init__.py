"""The default teacher: forests, linear models and kernel models, pooled by how well they predict held-out rows."""

from isopt.scoring._teacher.stack import StackedTeacher

__all__ = ["StackedTeacher"]
