"""Run the tests that ship in hmmlearn's wheel against fasthmm.

python -m tests.hmmlearn_suite aliased      # its public modules replaced by ours
python -m tests.hmmlearn_suite accelerated  # hmmlearn itself, on our kernels
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import hmmlearn
import pytest

import fasthmm

FOLDER = Path(hmmlearn.__file__).parent / "tests"
ALIASES = {name: name for name in ("base", "hmm", "stats", "utils", "vhmm")} | {
    "_hmmc": "backend.hmmc"
}
OF_A_PRIVATE_MODULE = "test_kl_divergence.py"
REQUIRES_A_WRONG_ANSWER = "test_underflow_from_scaling[scaling]"


class KnownDifference:
    """One test demands that scaling mode fail on an outlier, where fasthmm fits it exactly."""

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.name == REQUIRES_A_WRONG_ANSWER:
                raises = pytest.fail.Exception
                item.add_marker(pytest.mark.xfail(reason=self.__doc__, raises=raises, strict=True))


def run(targets, options, plugins=()):
    # Its tests draw from the global generator; a fixed seed makes a run repeatable.
    os.environ.setdefault("HMMLEARN_SEED", "0")
    with tempfile.TemporaryDirectory() as root:
        isolated = ["-c", os.devnull, "--rootdir", root, "-p", "no:cacheprovider"]
        arguments = ["-q", "--disable-warnings", *isolated, *map(str, targets), *options]
        return pytest.main(arguments, plugins=list(plugins))


def main(mode, *options):
    if mode == "accelerated":
        with fasthmm.backend.accelerate():
            return run([FOLDER], options)
    if mode != "aliased":
        return __doc__
    for name, home in ALIASES.items():
        ours = sys.modules[f"hmmlearn.{name}"] = import_module(f"fasthmm.{home}")
        setattr(hmmlearn, name, ours)
    files = [path for path in sorted(FOLDER.glob("test_*.py")) if path.name != OF_A_PRIVATE_MODULE]
    return run(files, options, [KnownDifference()])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or ["help"]))
