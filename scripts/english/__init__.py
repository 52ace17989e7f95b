"""The steps that make the training corpus of the built-in English model."""
