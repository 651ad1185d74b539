"""One self-contained HTML page that explains a selection or a front."""

from isopt.report._page import write_report

__all__ = ["write_report"]
