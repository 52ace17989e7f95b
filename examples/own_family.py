"""An emission family of your own: exponential waiting times, to find bursts in a stream of events.

The times are simulated, so that the script needs no download; put your own in `waits`.
"""

import numpy as np

import fasthmm
from fasthmm import plot
from fasthmm.emissions import Univariate


class Exponential(Univariate):
    """In state k, the mean wait is ``scales[k]``."""

    support = "positive"

    def __init__(self, scales=None):
        super().__init__(scales=scales)

    def ranges(self):
        return {"scales": "positive"}

    def log_densities(self, x):
        return -np.log(self.scales) - x / self.scales


rng = np.random.default_rng(1)
waits = rng.exponential(np.repeat([60.0, 4.0] * 5, rng.integers(30, 90, 10)))

model = fasthmm.fit(waits, 2, Exponential()).model
names = [f"every {scale:.0f} s" for scale in model.emissions.scales[:, 0]]
print(*names, sep="\n")

ax = plot.states(waits, model.predict(waits), names=names)
ax.set(xlabel="event", ylabel="seconds since the last", yscale="log")
ax.figure.savefig("own_family.png")
