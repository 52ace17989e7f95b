"""Compiled loops: arrays in, buffers filled. They trust their input and know no model or thread."""
