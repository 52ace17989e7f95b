"""One long sequence, cut into stretches that begin from a guess; see `seams`."""
