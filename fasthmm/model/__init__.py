"""`HMM`: a model as a value, and what it answers."""
