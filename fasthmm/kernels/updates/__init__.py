"""The M-steps that are worth compiling, and the EM loop for small data that joins them up."""
