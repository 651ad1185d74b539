"""The default teacher: forests, linear models and kernel models, pooled by how well they predict held-out rows."""

from isopt.scoring._teacher.stack import StackedTeacher, strata_of

__all__ = ["StackedTeacher", "strata_of"]
