"""The recursions with a transition matrix for each step."""
