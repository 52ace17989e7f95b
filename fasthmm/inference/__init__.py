"""Inference on arrays: check the input, cut the batch into chunks, and run kernels on threads."""
