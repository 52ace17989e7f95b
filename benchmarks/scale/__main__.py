"""Run ``python -m benchmarks.scale [--publish]``."""

from pathlib import Path

import typer

from benchmarks.cores import limit_library_threads

PAGE = Path(__file__).parents[2] / "docs" / "scale.md"


def main(publish: bool = False) -> None:
    """Measure one long sequence and a cluster; with --publish, write the tables into the manual."""
    limit_library_threads()
    from benchmarks.report.page import fill_blocks
    from benchmarks.scale import cluster, long
    from benchmarks.tracker.store import Machine

    tables = {"long": long.measure(), "cluster": cluster.measure()}
    print(*(table.text() for table in tables.values()), sep="\n\n")
    if publish:
        blocks = {name: table.markdown() for name, table in tables.items()}
        fill_blocks(PAGE, blocks | {"hardware": f"Measured on {Machine.current()}."})


if __name__ == "__main__":
    typer.run(main)
