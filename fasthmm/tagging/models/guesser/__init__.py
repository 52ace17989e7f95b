"""The default model: a second-order HMM whose emissions come from a lexicon and a guesser."""
