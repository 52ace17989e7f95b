"""Run ``python -m benchmarks``."""

from benchmarks.cores import limit_library_threads

if __name__ == "__main__":
    limit_library_threads()
    from benchmarks.commands import main

    main()
