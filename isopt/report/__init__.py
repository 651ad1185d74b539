"""The analyses of a selection or a front, as tables and figures, or as one self-contained HTML page."""

from isopt.report._diagnose import diagnose
from isopt.report._page import write_report

__all__ = ["diagnose", "write_report"]
