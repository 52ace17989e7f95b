"""The tagger beside its peers: ``python -m benchmarks.tagger``."""
