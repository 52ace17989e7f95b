"""Run the command line as ``python -m fasthmm``."""

from fasthmm.cli import main

if __name__ == "__main__":
    main()
