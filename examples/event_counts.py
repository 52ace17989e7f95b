"""Find the load levels of a service in its hourly error counts, with some hours not logged.

The counts are simulated, so that the script needs no download; put your own in `counts`.
"""

import matplotlib.pyplot as plt
import numpy as np

from fasthmm import hmm, plot

rng = np.random.default_rng(3)
true_rates = np.repeat(rng.choice([2, 9, 25], 40, p=[0.5, 0.3, 0.2]), rng.integers(6, 28, 40))
counts = np.ma.array(rng.poisson(true_rates[:672]))
counts[300:330] = np.ma.masked
weeks = [len(week) for week in np.array_split(counts, 4)]

# The Bayesian information criterion chooses the number of levels.
candidates = [
    hmm.PoissonHMM(n_levels, n_iter=200, n_init=10, random_state=0).fit(counts, weeks)
    for n_levels in range(1, 5)
]
model = min(candidates, key=lambda candidate: candidate.bic(counts, weeks))
names = [f"{rate:.1f} an hour" for rate in model.lambdas_.ravel()]
for name, share in zip(names, model.get_stationary_distribution(), strict=True):
    print(f"{name}: {share:.0%} of the time")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.5), width_ratios=[5, 2])
figure.set_layout_engine("constrained")
plot.states(counts, model.predict(counts, weeks), left, names=names)
left.set(xlabel="hour", ylabel="errors")
plot.convergence(model, right)
figure.savefig("event_counts.png")
