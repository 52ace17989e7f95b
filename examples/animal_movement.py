"""Tell resting from travelling in animal tracks, and how temperature drives the switch.

The data are simulated: five animals, with a step length and a turning angle for each hour.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fasthmm
from fasthmm import emissions as em
from fasthmm import plot
from fasthmm import transitions as tr

rng, hours = np.random.default_rng(1), np.arange(600)
truth = fasthmm.HMM(
    [0.5, 0.5],
    tr.Logit("temperature", intercepts=[[0, -0.5], [-3.5, 0]], coefficients=[[0, -0.1], [0.1, 0]]),
    {"step": em.Gamma(shapes=[1.2, 3], scales=[0.1, 0.4]), "angle": em.VonMises([3, 0], [0.6, 4])},
)
days = [
    pd.DataFrame(
        {"animal": name, "temperature": 15 + 10 * np.sin(hours * np.pi / 12 + rng.normal())}
    )
    for name in "ABCDE"
]
tracks = pd.concat([truth.sample(len(hours), rng, covariates=day)[0] for day in days])

families = {"step": em.Gamma(), "angle": em.VonMises()}
fit = fasthmm.fit(tracks, 2, families, groups="animal", transitions=tr.Logit("temperature"))
print(fit.summary())

names = ["resting", "travelling"]
figure, axes = plt.subplots(2, 2, figsize=(11, 6), layout="constrained")
plot.densities(fit, tracks, axes[0, 0], column="step", groups="animal", names=names)
plot.densities(fit, tracks, axes[0, 1], column="angle", groups="animal", names=names)
plot.transition_probabilities(fit, "temperature", axes[1, 0], names=names)
plot.stationary_probabilities(fit, "temperature", axes[1, 1], names=names)
figure.suptitle("Simulated animal tracks")
figure.savefig("animal_movement.png")
