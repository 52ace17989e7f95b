"""Turn results into tables, plots, the figures in the docs, and an HTML page."""
