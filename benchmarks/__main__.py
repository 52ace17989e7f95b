"""Run ``python -m benchmarks``."""

import os

if __name__ == "__main__":
    # Libraries size their pools when they load, here and in child processes.
    for library in "OMP", "OPENBLAS", "MKL", "RAYON":
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    from benchmarks.commands import main

    main()
