"""The compiled parts of the search for the best fit: its starts, and its accelerated climb."""
