"""Find quiet and active periods in the yearly counts of major earthquakes, and forecast the next.

The counts are those of magnitude 7 and above from 1900 to 2006, from the US Geological Survey, as
tabled by Zucchini, MacDonald and Langrock in "Hidden Markov Models for Time Series".
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fasthmm
from fasthmm import plot

years, counts = np.loadtxt(Path(__file__).with_suffix(".csv"), int, delimiter=",", skiprows=1).T

selection = fasthmm.select(counts, range(1, 6), fasthmm.emissions.Poisson())
fit = selection.best
print(selection.summary(), fit.summary(), sep="\n\n")

figure, axes = plt.subplot_mosaic("AA;BC", figsize=(9, 5.5), layout="constrained")
names = [f"{rate:.0f} a year" for rate in fit.model.emissions.rates[:, 0]]
plot.states(counts, fit.model.predict(counts), axes["A"], times=years, names=names)
plot.forecast(fit.model.forecast(counts, 15), counts, axes["A"], times=years)
axes["A"].set(xlabel="year", ylabel="earthquakes")
plot.densities(fit, counts, axes["B"], names=names).set(xlabel="earthquakes in a year")
plot.selection(selection, axes["C"])
figure.savefig("earthquakes.png")
