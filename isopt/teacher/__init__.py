"""The teacher ensemble, the synthetic rows that it labels, and the audit of labels."""

from isopt.teacher._audit import audit
from isopt.teacher._stack import StackedTeacher
from isopt.teacher._synthetic import Features, clipping_bounds, synthetic_rows
