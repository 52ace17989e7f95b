"""Every check and benchmark of the project. List them with ``python -m nox -l``."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")["project"]
# Each worker holds PyTorch and spaCy, so there are at most four.
EVERY_CORE = "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"
PROMPT = "import sys\nfor line in sys.argv[1:]: exec(compile(line, 'README.md', 'single'))"

nox.options.sessions = ["tests", "lint", "types"]
nox.options.reuse_venv = "yes"


def install_project(session: nox.Session, extras: str) -> None:
    """Install the checkout in place, so that all sessions share its compiled kernels."""
    session.install("--editable", f".[{extras}]")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests; arguments after -- go to pytest."""
    install_project(session, "bench")
    session.run("python", "-m", "pytest", *(session.posargs or EVERY_CORE))


@nox.session(reuse_venv=False)
def floors(session: nox.Session) -> None:
    """Run the tests on the oldest versions that pyproject.toml allows; needs the oldest Python."""
    extras = PROJECT["optional-dependencies"]
    declared = [*PROJECT["dependencies"], *extras["plot"], *extras["dask"], *extras["parquet"]]
    oldest = [requirement.replace(">=", "==", 1) for requirement in declared]
    session.install("--editable", ".[bench]", *oldest)
    # Kernels compiled by this Numba must not displace those that the other sessions share.
    cache = {"NUMBA_CACHE_DIR": str(Path(session.create_tmp()).resolve())}
    session.run("python", "-m", "pytest", *(session.posargs or EVERY_CORE), env=cache)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the layers."""
    session.install("ruff", "import-linter")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Check the package with strict mypy."""
    install_project(session, "plot,dask")
    session.install("mypy", "torch==2.13.0")
    session.run("mypy")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual and the reference into site/; a broken link is an error."""
    session.install(*PROJECT["optional-dependencies"]["docs"])
    session.run("mkdocs", "build")


@nox.session
def hmmlearn(session: nox.Session) -> None:
    """Run hmmlearn's own tests on our estimators, then on our kernels."""
    session.install("--editable", ".", "hmmlearn==0.3.3", "pytest")
    # scikit-learn's threads spin while they wait, which takes minutes beside the other checks.
    for mode in "aliased", "accelerated":
        session.run("python", "-m", "tests.hmmlearn_suite", mode, env={"OMP_NUM_THREADS": "1"})


@nox.session(reuse_venv=False)
def install(session: nox.Session) -> None:
    """Install the wheel, then the git URL, outside the checkout, and run the README from each."""
    with tempfile.TemporaryDirectory() as name, session.chdir(name):
        folder = Path(name)
        shutil.copytree(ROOT / "examples", folder / "examples")
        session.run("python", "-m", "venv", "venv")
        readme_lines = re.findall(r"(?m)^>>> (.*)", (ROOT / "README.md").read_text("utf-8"))
        scripts = folder / "venv" / Path(session.bin).name

        def run(program: str, *arguments: str) -> str:
            return str(session.run(scripts / program, *arguments, external=True, silent=True))

        session.run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", str(ROOT))
        for source in str(next(folder.glob("*.whl"))), f"git+{ROOT.as_uri()}":
            run("python", "-m", "pip", "install", source)
            run("fasthmm", "train", "examples/sample-train.txt", "-o", "model.npz")
            Path("plain.txt").write_text("The dog sleeps.\n")
            for model in ["-m", "model.npz"], []:
                if "The/D" not in run("fasthmm", "tag", "plain.txt", *model):
                    session.error(f"{source} did not tag a determiner")
            scores = run("fasthmm", "eval", "examples/sample-test.txt", "-m", "model.npz", "--json")
            counts, _ = json.JSONDecoder().raw_decode(scores, scores.index("{"))
            if counts["correct"] < 0.8 * counts["tokens"]:
                session.error(f"{source} tags the sample badly: {counts}")
            if "Log-likelihood -329.4603" not in run("python", "-c", PROMPT, *readme_lines):
                session.error(f"{source} does not fit the README's earthquakes")
            run("python", "-m", "pip", "uninstall", "--yes", "fasthmm")


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Measure against every peer and store the results; see docs/tracking.md for arguments."""
    install_project(session, "bench,peers")
    session.run("python", "-m", "benchmarks", "run", *session.posargs)


@nox.session
def compare(session: nox.Session) -> None:
    """Compare the working tree's speed with a git revision, as in: -- main --quick."""
    install_project(session, "bench")
    session.run("python", "-m", "benchmarks", "compare", *session.posargs)


@nox.session
def plots(session: nox.Session) -> None:
    """Draw the stored results: the docs' plots, and each cell's history."""
    install_project(session, "bench")
    session.run("python", "-m", "benchmarks", "plot", *session.posargs)
