import os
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


@pytest.fixture(scope="session")
def shared_data():
    """The folder that holds treebanks/ and corpora/."""
    folder = os.environ.get("FASTHMM_DATA")
    if not folder:
        pytest.skip("FASTHMM_DATA does not name a folder with the treebanks and corpora")
    return Path(folder)
