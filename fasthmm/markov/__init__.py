"""Exact answers about finite Markov chains."""

from fasthmm.markov.absorption import Absorption
from fasthmm.markov.chain import MarkovChain
from fasthmm.markov.simulation import PassageSample
from fasthmm.markov.spreadsheet import read_chain

__all__ = ["Absorption", "MarkovChain", "PassageSample", "read_chain"]
