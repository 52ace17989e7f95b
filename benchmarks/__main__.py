"""Run ``python -m benchmarks``."""

import os
import sys

if __name__ == "__main__":
    # Libraries size their pools when they load, here and in child processes.
    for library in "OMP", "OPENBLAS", "MKL", "RAYON":
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    from benchmarks.commands import app

    # Status 1 is a worse or a failed cell, and 2 any other error.
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
