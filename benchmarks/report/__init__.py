"""Turn results into figures, tables, plots and the performance page."""
