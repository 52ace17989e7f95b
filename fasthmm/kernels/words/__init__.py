"""Kernels for words: their spelling, the lexicon, the guesser and the tokeniser."""
