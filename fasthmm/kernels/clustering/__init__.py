"""k-means, with an account of every choice that rounding could have made otherwise."""
