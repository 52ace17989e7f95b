"""Compiled loops that every kind of model may use."""
