"""Benchmarks and the performance tracker. Start with ``python -m benchmarks --help``."""
