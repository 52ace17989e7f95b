import importlib.util
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")
# A background job ignores Ctrl-C, and so would the processes that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Fill librosa's cache first: Numba can corrupt a gufunc that two workers cache at once."""
    if importlib.util.find_spec("librosa"):
        importlib.import_module("librosa.core.pitch")


@pytest.fixture(scope="session")
def shared_data():
    """The folder that holds treebanks/ and corpora/."""
    folder = os.environ.get("FASTHMM_DATA")
    if not folder:
        pytest.skip("FASTHMM_DATA does not name a folder with the treebanks and corpora")
    return Path(folder)


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Cut work so finely that short inputs cross pieces, checkpoints and chunks."""
    from fasthmm.inference import batch

    monkeypatch.setattr(batch, "PIECE_STEPS", 16)
    monkeypatch.setattr(batch, "SEGMENT_CELLS", 1)


@pytest.fixture
def many_cores(monkeypatch):
    """Let `n_jobs` start as many threads as it asks for, on a machine of any size."""
    from fasthmm.inference import threads

    monkeypatch.setattr(threads, "usable_cores", lambda: 8)
