"""Store results by commit, compare versions of the code, and find where and how costs rise."""
