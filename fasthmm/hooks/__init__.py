"""The adapter for subclasses that are written on hmmlearn's hooks. No other code knows of them.

The hooks read and write an estimator's attributes, so here alone a fit goes through those.
"""
