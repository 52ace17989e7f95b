"""``fasthmm chain``: report on a Markov chain."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from fasthmm.cli.options import JsonOption
from fasthmm.display.tables import table

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".numbers", ".gz", ".bz2", ".xz"}


def chain(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A CSV of probabilities or counts, or a model.")
    ],
    as_json: JsonOption = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", help="Draw the transition graph to a PNG, SVG or PDF file."),
    ] = None,
) -> None:
    """Report a Markov chain's classes, stationary distributions and passage times."""
    from fasthmm.markov import read_chain
    from fasthmm.markov.report import report

    if plot is not None and plot.exists() and plot.samefile(file):
        raise ValueError(f"{file}: the output would overwrite this input")
    if file.suffix.lower() in _NOT_TEXT:
        raise ValueError(f"{file}: this is a workbook or an archive; save the matrix as plain CSV")
    if _is_model(file):
        from fasthmm.storage.loading import load

        subject = load(file).chain
    else:
        subject = read_chain(file)
    facts = report(subject)
    if plot is not None:
        from fasthmm.plot.chain import save_transition_graph

        save_transition_graph(subject, plot)
    typer.echo(json.dumps(facts, indent=2) if as_json else "\n\n".join(_tables(facts)))


def _is_model(file: Path) -> bool:
    """Tell a model file, even one whose end is cut off, from text. A pipe can be read only once."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return file.suffix.lower() == ".npz" or stream.read(4) == b"PK\x03\x04"


def _tables(facts: dict[str, Any]) -> Iterable[str]:
    summary = ["irreducible", "ergodic", "reversible", "period", "second_eigenvalue_modulus"]
    if note := facts.get("second_eigenvalue_note"):
        facts = {**facts, "second_eigenvalue_modulus": f"unknown: {note}"}
    yield _table(
        ["states", len(facts["states"])], [[key.replace("_", " "), facts[key]] for key in summary]
    )
    yield _table(
        ["class", "kind", "period", "size"],
        [
            [
                i,
                "recurrent" if c["recurrent"] else "transient",
                c["period"] or "-",
                len(c["states"]),
            ]
            for i, c in enumerate(facts["classes"])
        ],
    )
    several = sum(entry["recurrent"] for entry in facts["classes"]) > 1
    stationary = "stationary in class" if several else "stationary"
    yield _table(
        ["state", "class", stationary, "return time", "dwell time"],
        [list(state.values()) for state in facts["states"]],
    )
    if facts["absorption"]:
        yield _table(
            ["transient state", "steps to absorption", "ends in"],
            [[a["state"], a["time"], _endings(a["probabilities"])] for a in facts["absorption"]],
        )


def _endings(probabilities: dict[str, float]) -> str:
    return ", ".join(f"class {label}: {_cell(odds)}" for label, odds in probabilities.items())


def _table(header: Sequence[object], body: Iterable[Sequence[object]]) -> str:
    return table([*map(_cell, header)], ([*map(_cell, row)] for row in body), "<" * len(header))


def _cell(value: object) -> str:
    if value is None:
        return "inf"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        # Six digits would show a slow chain's 0.9999999 as the 1 of a chain that never settles.
        return f"{value:.15g}" if 0 < 1 - value < 1e-6 else f"{value:.6g}"
    return str(value)
