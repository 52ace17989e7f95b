"""Whole jobs: tagging files and folders, reading corpora, and scoring."""
