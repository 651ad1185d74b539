"""A Sphinx extension for what the manual needs beside its pages. What it writes goes to `generated/`.

- The API reference gets a page for each name in the `__all__` of isopt and of its public modules.
- A file outside `docs/` that a page links to gets a page too, so that one link works here and on a git host.
- Formulas become MathML, which a browser shows without a script.
"""

import inspect
import os
import re
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx

import isopt

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
GENERATED = DOCS / "generated"

_LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[\w./-]+(?=[)#])")  # the path of a relative Markdown link
_LANGUAGES = {".py": "python", ".toml": "toml", ".java": "java"}
_IMAGES = (".png", ".svg")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", _write_pages)
    app.connect("source-read", _point_links_at_pages)
    app.add_html_math_renderer("mathml", (_write_mathml, None), (_write_mathml, None))
    return {"parallel_read_safe": True}


def _write_pages(app: Sphinx) -> None:
    shutil.rmtree(GENERATED, ignore_errors=True)
    pages = dict(_reference_pages())
    waiting = [path for page in (*DOCS.glob("*.md"), *DOCS.glob("*.ipynb")) for path in _linked_files(page)]
    for path in waiting:
        if _page_of(path) not in pages:
            pages[_page_of(path)] = "---\norphan: true\n---\n" + _as_markdown(path)
            waiting += _linked_files(path) if path.suffix == ".md" else path.glob("[!_.]*")
    for page, text in pages.items():
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(text, encoding="utf-8")


def _reference_pages() -> Iterator[tuple[Path, str]]:
    """A page for each public module, and one for each name, under the first module that exports it."""
    members = [getattr(isopt, name) for name in dir(isopt)]
    homes: dict[int, str] = {}
    for module in [isopt, *filter(inspect.ismodule, members)]:
        own = [name for name in sorted(module.__all__) if id(getattr(module, name)) not in homes]
        for name in own:
            homes[id(getattr(module, name))] = full_name = f"{module.__name__}.{name}"
            yield GENERATED / "names" / f"{full_name}.rst", _name_page(full_name, getattr(module, name))
        listed = "".join(f"   ~{homes[id(getattr(module, name))]}\n" for name in sorted(module.__all__))
        contents = "".join(f"   ../names/{module.__name__}.{name}\n" for name in own)
        summary = (inspect.getdoc(module) or "").partition("\n\n")[0]
        text = (
            f"{summary}\n\n.. autosummary::\n   :signatures: none\n\n{listed}\n.. toctree::\n   :hidden:\n\n{contents}"
        )
        yield GENERATED / "modules" / f"{module.__name__}.rst", _titled(module.__name__, text)


def _name_page(full_name: str, value: Any) -> str:
    name = full_name.rpartition(".")[2]
    if not inspect.isclass(value):
        return _titled(name, f".. auto{'function' if inspect.isroutine(value) else 'data'}:: {full_name}\n")
    # A class shows the members that it inherits from isopt's classes, and not those of scikit-learn's or Python's.
    own_bases = [base for base in value.__mro__ if base.__module__.startswith("isopt")]
    members = {
        member for base in own_bases for member in vars(base) if not re.fullmatch(r"_.*|set_\w+_request", member)
    }
    described = re.findall(r"\w+", " ".join(re.findall(r"^([\w, ]+?)(?: : .*)?$", inspect.getdoc(value) or "", re.M)))
    shown = [name for name in sorted(members) if _needs_entry(inspect.getattr_static(value, name), name in described)]
    return _titled(name, f".. autoclass:: {full_name}\n" + f"   :members: {', '.join(shown)}\n" * bool(shown))


def _needs_entry(member: Any, is_described: bool) -> bool:
    """Methods are listed, and so are properties that the class's own docstring does not describe."""
    is_property = isinstance(member, property | cached_property)
    return not is_described if is_property else inspect.isroutine(member)


def _titled(title: str, text: str) -> str:
    return f"{title}\n{'=' * len(title)}\n\n{text}"


def _linked_files(page: Path) -> list[Path]:
    paths = [(page.parent / link).resolve() for link in _LINK.findall(page.read_text(encoding="utf-8"))]
    return [path for path in paths if _page_of(path) != path]


def _page_of(path: Path) -> Path:
    """The page that shows a file or folder of the repository. What Sphinx can show as it is stands for itself."""
    if path.is_relative_to(DOCS) or path.suffix in _IMAGES or not path.exists():
        return path
    return GENERATED / "repository" / f"{path.relative_to(ROOT)}.md"


def _as_markdown(path: Path) -> str:
    name = path.relative_to(ROOT).as_posix()
    if path.is_dir():
        files = "".join(f"- [{file.name}]({file.name})\n" for file in sorted(path.glob("[!_.]*")))
        return _relinked(f"# `{name}/`\n\n{files}", path, _page_of(path).parent)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return _relinked(text, path.parent, _page_of(path).parent)
    return f"# `{name}`\n\n`````{_LANGUAGES.get(path.suffix, 'text')}\n{text.rstrip()}\n`````\n"


def _relinked(text: str, old_folder: Path, new_folder: Path) -> str:
    """Markdown whose links were written for one folder, with links from another folder to the site's pages."""

    def link(match: re.Match[str]) -> str:
        return Path(os.path.relpath(_page_of((old_folder / match[0]).resolve()), new_folder)).as_posix()

    return _LINK.sub(link, text)


def _point_links_at_pages(app: Sphinx, name: str, source: list[str]) -> None:
    if "/" not in name:
        source[0] = _relinked(source[0], DOCS, DOCS)


def _write_mathml(writer: Any, node: nodes.Element) -> None:
    if isinstance(node, nodes.math_block):
        writer.body.append(f'<div class="math">{convert(node.astext(), display="block")}</div>')
    else:
        writer.body.append(convert(node.astext()))
    raise nodes.SkipNode
