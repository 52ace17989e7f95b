"""Measure the tagger, print the tables, and with --publish write them into the docs."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.cores import limit_library_threads, one_core

PAGE = Path(__file__).parents[2] / "docs" / "tagger-performance.md"
PARTS = ("accuracy", "bulk", "memory", "cluster")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tagger", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="by default every part")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the large files by this")
    parser.add_argument("--publish", action="store_true", help=f"rewrite {PAGE.name} and its plot")
    arguments = parser.parse_args()
    if not os.environ.get("FASTHMM_DATA"):
        parser.error("FASTHMM_DATA must name the folder that holds treebanks/")
    limit_library_threads()
    os.environ["RAYON_NUM_THREADS"] = "1"  # rustling's own pool
    from benchmarks.report.page import fill_blocks
    from benchmarks.tagger import accuracy, bulk, cluster, memory
    from benchmarks.tracker.store import Machine

    blocks = {"hardware": f"Measured on {Machine.current()}."}
    for part in arguments.only or PARTS:
        if part == "accuracy":
            with one_core():
                image = PAGE.with_name("images") / "tagger.png"
                tables = accuracy.measure(image if arguments.publish else None)
        else:
            with tempfile.TemporaryDirectory() as folder:
                measure = {"bulk": bulk, "memory": memory, "cluster": cluster}[part].measure
                tables = measure(Path(folder), arguments.scale)
        for name, table in tables.items():
            print(f"\n{name}\n{table.text()}", flush=True)
            blocks[name] = table.markdown()
    if arguments.publish:
        fill_blocks(PAGE, blocks)


if __name__ == "__main__":
    main()
