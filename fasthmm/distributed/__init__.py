"""Fit, score and decode over shards on a Dask cluster. It needs the ``dask`` extra."""

from fasthmm.distributed.estimators import decode, fit, score

__all__ = ["decode", "fit", "score"]
