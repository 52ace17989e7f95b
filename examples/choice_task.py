"""Tell fast guesses from careful answers in a choice task, and how the reward shifts between them.

The data are simulated: eight players, with a response time and an outcome for each trial. A few
response times are lost.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fasthmm
from fasthmm import emissions as em
from fasthmm import plot
from fasthmm import transitions as tr

rng, n_trials = np.random.default_rng(2), 200
truth = fasthmm.HMM(
    [0.5, 0.5],
    tr.Logit("reward", intercepts=[[0, -4], [1, 0]], coefficients=[[0, 5], [-6, 0]]),
    {
        "seconds": em.LogNormal(np.log([0.25, 0.6]), [0.2, 0.25]),
        "answer": em.Categorical([[0.5, 0.5], [0.9, 0.1]], symbols=["right", "wrong"]),
    },
)
rewards = 0.5 + 0.5 * np.sin(np.arange(n_trials) / 8)
plans = [pd.DataFrame({"player": player, "reward": rewards}) for player in range(8)]
trials = pd.concat([truth.sample(n_trials, rng, covariates=plan)[0] for plan in plans])
trials.loc[rng.random(len(trials)) < 0.02, "seconds"] = np.nan

families = {"seconds": em.LogNormal(), "answer": em.Categorical()}
fit = fasthmm.fit(trials, 2, families, groups="player", transitions=tr.Logit("reward"))
print(fit.summary())

names, first = ["guessing", "careful"], trials[trials.player == 0]
figure, axes = plt.subplot_mosaic("AA;BC", figsize=(10, 5.5), layout="constrained")
plot.states(first.seconds, fit.model.predict(first), axes["A"], names=names)
axes["A"].set(title="A simulated player", xlabel="trial", ylabel="seconds")
plot.densities(fit, trials, axes["B"], column="answer", groups="player", names=names)
plot.transition_probabilities(fit, "reward", axes["C"], names=names)
figure.savefig("choice_task.png")
