"""Every public name is timed by a cell. What a cell times is found by watching it run."""

import ast
import inspect
import sys
from fnmatch import fnmatchcase
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest

import fasthmm
from benchmarks.cells import select
from benchmarks.contenders import OURS, QUANTECON
from benchmarks.jobs.job import resources
from benchmarks.measure import measure
from fasthmm.cli import app

#: Why names have no cell, with their globs.
REASONS = {
    "a step of a fit or a query, which the cells of its family or its class time": [
        *("family *.*", "HookedEmissions", "Logit.*", "Immutable.*"),
        *("ConvergenceMonitor*", "Reading.*", "Writing.*", "Tagger.archive", "Tagger.lemmas_of"),
        "CRF.reset_parameters",
    ],
    "it hands back a stored value, or one line's arithmetic on some": [
        *("*.n_states", "MarkovChain.states", "MarkovChain.transmat", "Fit.aic", "Fit.bic"),
        *("Selection.best", "Evaluation.accuracies", "*HMM.covars_", "*HMM.means_"),
        *("CRF.extra_repr", "TaggedCorpus.sources"),
    ],
    "it is only raised": ["*Error", "FitWarning"],
    "its time is that of Dask's connection": ["fasthmm.distributed.tagging.connect"],
}

PACKAGE = str(Path(fasthmm.__file__).parent)
SMALL = select(["feature/*/small"])


def documented_modules():
    """Those of the manual's reference. Importing their list would need MkDocs."""
    script = ast.parse((Path(__file__).parents[2] / "scripts/manual_pages.py").read_text("utf-8"))
    [names] = [n.value for n in script.body if ast.unparse(n).startswith("MODULES = ")]
    return map(import_module, eval(ast.unparse(names)))


def code_of(member):
    if isinstance(member, property | cached_property):
        member = member.fget if isinstance(member, property) else member.func
    return getattr(inspect.unwrap(getattr(member, "__func__", member)), "__code__", None)


def public_names():
    """Map each name to its class or its code. A method counts once, in the class that has it."""
    found = {f"fasthmm {one.name}": code_of(one.callback) for one in app.registered_commands}
    for module in documented_modules():
        for name in module.__all__:
            if not inspect.isclass(value := getattr(module, name)):
                found[f"{module.__name__}.{name}"] = code_of(value)
                continue
            found[name] = value
            for owner in (c for c in value.__mro__ if c.__module__.startswith("fasthmm")):
                kind = "family " if issubclass(owner, fasthmm.emissions.Family) else ""
                for key, member in vars(owner).items():
                    if not key.startswith("_") and inspect.getattr_static(value, key) is member:
                        found[f"{kind}{owner.__name__}.{key}"] = code_of(member)
    return {name: subject for name, subject in found.items() if subject}


def touched(run):
    """The package's code that `run` itself calls, and the classes that it calls on or gets back.

    What those calls use in turn does not count, unless it is a decorator's function.
    """
    found, inside = set(), []

    def watch(frame, event, result):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            outer = inside[-1].f_locals.values() if len(inside) == 1 else ()
            if not inside or any(
                code_of(v) is frame.f_code for v in outer if inspect.isfunction(v)
            ):
                found.update([frame.f_code, *type(frame.f_locals.get("self")).__mro__])
                inside.append(frame)
        elif event == "return" and inside and frame is inside[-1]:
            found.add(type(result))
            inside.pop()

    sys.setprofile(watch)
    try:
        run()
    finally:
        sys.setprofile(None)
    return found


def test_only_what_a_job_itself_calls_counts():
    model = fasthmm.HMM([1], [[1]], fasthmm.emissions.Poisson([2]))
    names, found = public_names(), touched(lambda: model.predict([1, 2]))
    assert {name for name in names if names[name] in found} == {"HMM", "Answers.predict"}


@pytest.mark.filterwarnings("ignore")
def test_every_public_name_has_a_cell_or_a_reason():
    timed = set()
    for cell in SMALL:
        # This holds the answers against the rivals', and leaves nothing to compile under watch.
        measure(cell._replace(turns=1), [who for who in cell.rivals if who != QUANTECON])
        with resources:
            call = cell.job(OURS)
            call.reset()
            timed |= touched(call.run)
    untimed = [name for name, subject in public_names().items() if subject not in timed]
    excused = {
        glob: {name for name in untimed if fnmatchcase(name, glob)}
        for globs in REASONS.values()
        for glob in globs
    }
    assert sorted(set(untimed).difference(*excused.values())) == []
    assert [glob for glob, names in excused.items() if not names] == [], "these need no reason"
