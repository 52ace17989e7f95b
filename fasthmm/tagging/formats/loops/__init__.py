"""Kernels that cut UTF-8 bytes into tokens, and write tagged tokens as bytes."""
