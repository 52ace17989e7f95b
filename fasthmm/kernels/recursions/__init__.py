"""The recursions of a hidden Markov model. `records` describes their arguments."""
