"""Emission densities and their statistics, vectorised across steps.

Observations are (n, D) float64 with NaN where they are missing. Log-densities go to the first K
columns of an (n, width) table, whose padding is set to -inf.
"""
