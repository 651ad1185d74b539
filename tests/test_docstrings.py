"""Each name that isopt exports has an example in its own docstring, and the example runs."""

import doctest

import pytest

import isopt

NAMES = [name for name in isopt.__all__ if not name.endswith("Error")]


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(getattr(isopt, name).__doc__ or "", {}, name, None, None)
    assert test.examples, f"The docstring of {name} has no >>> example."
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
