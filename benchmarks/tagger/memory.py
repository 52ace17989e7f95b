"""The command's peak memory on a large input and on one ten times as large."""

import subprocess
import sys
from pathlib import Path

from benchmarks.report.tables import Table, quantity
from benchmarks.tagger import data

# A child's peak starts from its parent's size, so a small process stands in between.
_WATCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024))
"""


def _peak(source: Path) -> int:
    command = [sys.executable, "-m", "fasthmm", "tag", str(source), "--jobs", "2"]
    return int(subprocess.check_output([sys.executable, "-c", _WATCH, *command]))


def measure(folder: Path, scale: float) -> dict[str, Table]:
    source = folder / "input.tokens"
    source.write_text("Compile first .\n")
    _peak(source)
    rows = []
    for size in 1e8, 1e9:
        data.write_text(source, "en_ewt", "tokens", size=size * scale)
        rows.append([quantity(source.stat().st_size, "B"), quantity(_peak(source), "B")])
    source.unlink()
    return {"memory": Table(["Input", "Peak memory"], rows)}
