"""Kernels for second-order decoding over a few candidate states a word."""
