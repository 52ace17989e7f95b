"""Lemmas: those that the corpus gave, and edits that guess the others."""
