"""Compiled loops that give each word a few candidate states, and decode over those."""
