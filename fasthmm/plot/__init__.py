"""Plots, on matplotlib."""
