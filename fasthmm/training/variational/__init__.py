"""Variational Bayes, as in Beal's thesis (2003): EM on distributions over the parameters."""
