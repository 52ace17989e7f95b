"""Compiled loops that spell words, look them up, and cut prose into them."""
