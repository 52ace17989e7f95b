"""Compiled loops: arrays in, buffers filled. They trust their input and know no model or thread.

A kernel calls only kernels of its own folder and of this one, because the sources in those two
folders are what its cache is keyed on.
"""
