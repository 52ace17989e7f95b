"""The later stages of ``fasthmm tag``, so that another process can compile their kernels."""

import contextlib
import tempfile
from pathlib import Path

from fasthmm.tagging.options import Reading


def _tag_words() -> None:
    from fasthmm.tagging import Tagger, tag_files

    tagger = Tagger.english()
    tagger.predict([["A", "qzx"]])
    with tempfile.TemporaryDirectory() as folder:
        (words := Path(folder, "words")).write_text("A qzx\n")
        tag_files(tagger, words, Path(folder, "tagged"), Reading("tokens"), n_jobs=1)


def rehearsed(n_jobs: int | None) -> contextlib.AbstractContextManager[None]:
    """Have the model's and the writer's kernels compiled beside the reader's, on another core."""
    from fasthmm.inference.threads import thread_count
    from fasthmm.jit.rehearsal import rehearsing

    return rehearsing(lambda: [_tag_words] * (thread_count(n_jobs) > 1))
