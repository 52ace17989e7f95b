"""Files on disk: atomic writing and the model format."""
