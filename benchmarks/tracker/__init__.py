"""Store results by commit, and compare two versions of the code."""
