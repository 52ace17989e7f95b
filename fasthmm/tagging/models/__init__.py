"""The classic and the default model, their training and their files."""
