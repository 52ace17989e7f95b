"""hmmlearn's mutable interface, as an adapter over `HMM`."""
