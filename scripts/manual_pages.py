"""MkDocs hooks: the README as the first page, the files that pages link to, and the reference."""

import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
#: Each has a page of the reference, with every name of its ``__all__``.
MODULES = [
    f"fasthmm{name}"
    for name in (
        *("", ".emissions", ".transitions", ".plot", ".markov", ".hmm", ".vhmm", ".base", ".stats"),
        *(".utils", ".backend", ".torch", ".tagging", ".distributed", ".distributed.tagging"),
        ".errors",
    )
]
_OUTSIDE = {"index.md": "README.md", "CHANGELOG.md": "CHANGELOG.md"}
_OUTSIDE["credit.md"] = _CREDIT = "fasthmm/tagging/models/CREDIT.md"


def _reference(package: Any, name: str) -> str:
    module = package if name == "fasthmm" else package[name.removeprefix("fasthmm.")]
    public = [str(export) for export in module.exports if f"{name}.{export}" not in MODULES]
    entries = [f"::: {name}.{member}" for member in public]
    return "\n\n".join([f"# {name}", module.docstring.value, *entries])


def on_config(config: Any) -> None:
    """List the pages that are made here."""
    reference = [{name: f"reference/{name}.md"} for name in MODULES]
    config.nav += [{"Reference": reference}, {"The English model's credit": "credit.md"}]


def on_files(files: Files, config: Any) -> None:
    """Add those pages, and the examples."""
    package = griffe.load("fasthmm", search_paths=[ROOT], allow_inspection=False)
    pages = {f"reference/{name}.md": _reference(package, name) for name in MODULES}
    pages |= {page: (ROOT / source).read_text("utf-8") for page, source in _OUTSIDE.items()}
    for page, content in pages.items():
        files.append(File.generated(config, page, content=content))
    for path in ROOT / "LICENSE", *ROOT.glob("examples/*.py"):
        place = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, place, abs_src_path=str(path)))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Turn links within the repository into links within the site."""
    return re.sub(r"\]\((?:docs/|\.\./)", "](", markdown.replace(f"{_CREDIT})", "credit.md)"))
