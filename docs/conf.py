"""Sphinx's settings for the manual. Build it with `sphinx-build -W docs build/manual`. It needs no network."""

import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path[:0] = [str(DOCS), str(DOCS.parent)]

import isopt  # noqa: E402

project = "isopt"
release = isopt.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "manual"]
exclude_patterns = ["_build", "**.ipynb_checkpoints"]

# The pages are written for a git host, so MyST is set to read them as one does.
myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_digits = False  # $5 is a price
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # The notebooks store their outputs, and the tests run them.
nb_merge_streams = True

default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autosummary_generate = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"isopt {release}"
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_show_copyright = False
html_copy_source = False
