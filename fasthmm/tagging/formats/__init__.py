"""Text formats: from files to batches of tokens, and from tagged batches to bytes."""
