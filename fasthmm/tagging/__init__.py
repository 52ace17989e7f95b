"""Part-of-speech tagging. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fasthmm.tagging.options import Reading, Writing

if TYPE_CHECKING:
    from fasthmm.tagging.evaluation import Evaluation, evaluate
    from fasthmm.tagging.files import tag_files
    from fasthmm.tagging.folders import tag_into_folder
    from fasthmm.tagging.formats.errors import FormatError
    from fasthmm.tagging.reading import TaggedCorpus
    from fasthmm.tagging.sweeps import sweep
    from fasthmm.tagging.tagger import Tagger
    from fasthmm.tagging.trellis import Trellis

__all__ = [
    "Evaluation",
    "FormatError",
    "Reading",
    "TaggedCorpus",
    "Tagger",
    "Trellis",
    "Writing",
    "evaluate",
    "sweep",
    "tag_files",
    "tag_into_folder",
]

_HOMES = {
    "Evaluation": "evaluation",
    "FormatError": "formats.errors",
    "TaggedCorpus": "reading",
    "Tagger": "tagger",
    "Trellis": "trellis",
    "evaluate": "evaluation",
    "sweep": "sweeps",
    "tag_files": "files",
    "tag_into_folder": "folders",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
