"""`fasthmm.fit`: the search for the best model, and what is needed to trust it."""
