"""Kernels for Markov chains: banded elimination and random walks."""
