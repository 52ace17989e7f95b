"""Memory on one very long sequence, and scaling on a cluster."""
