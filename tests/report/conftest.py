import pytest

from isopt import write_report
from isopt.report import _judgement, _rendering


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Pictures take most of the time, so they are rendered only on request, and tuning gets one small fold."""
    monkeypatch.setattr(_judgement, "_JUDGED_ROWS", 20)

    def write(*arguments, renders=False, **options):
        if not renders:
            monkeypatch.setattr(_rendering, "_picture", lambda figure: _rendering.Picture("data:,", 1, 1))
        write_report(tmp_path / "report.html", *arguments, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write
