"""Emission families: each has a density, statistics that add up, an update and a sampler."""
