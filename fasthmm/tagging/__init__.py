"""Part-of-speech tagging. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fasthmm.tagging.options import Reading, Writing

if TYPE_CHECKING:
    from fasthmm.tagging.formats.errors import FormatError
    from fasthmm.tagging.jobs.evaluation import Evaluation, evaluate
    from fasthmm.tagging.jobs.files import tag_files
    from fasthmm.tagging.jobs.folders import tag_into_folder
    from fasthmm.tagging.jobs.lexicons import read_lexicon
    from fasthmm.tagging.jobs.raw_evaluation import RawEvaluation, evaluate_raw
    from fasthmm.tagging.jobs.reading import TaggedCorpus
    from fasthmm.tagging.jobs.sweeps import sweep
    from fasthmm.tagging.models.trellis import Trellis
    from fasthmm.tagging.tagger import Tagger

__all__ = [
    "Evaluation",
    "FormatError",
    "RawEvaluation",
    "Reading",
    "TaggedCorpus",
    "Tagger",
    "Trellis",
    "Writing",
    "evaluate",
    "evaluate_raw",
    "read_lexicon",
    "sweep",
    "tag_files",
    "tag_into_folder",
]

_HOMES = {
    "Evaluation": "jobs.evaluation",
    "FormatError": "formats.errors",
    "RawEvaluation": "jobs.raw_evaluation",
    "TaggedCorpus": "jobs.reading",
    "Tagger": "tagger",
    "Trellis": "models.trellis",
    "evaluate": "jobs.evaluation",
    "evaluate_raw": "jobs.raw_evaluation",
    "read_lexicon": "jobs.lexicons",
    "sweep": "jobs.sweeps",
    "tag_files": "jobs.files",
    "tag_into_folder": "jobs.folders",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
