"""Find calm and turbulent markets in daily returns, and back-test without look-ahead.

The returns are simulated, so that the script needs no download; put your own in `returns`.
"""

import matplotlib.pyplot as plt
import numpy as np

from fasthmm import hmm, plot

rng = np.random.default_rng(7)
turbulent = np.repeat(np.arange(14) % 2, rng.integers([120, 30] * 7, [300, 90] * 7)) == 1
noise = rng.standard_t(8, len(turbulent))
returns = np.where(turbulent, -0.0015 + 0.021 * noise, 0.0007 + 0.006 * noise)

# Learn on the first half only. The prior keeps one sequence from fixing the first state.
split = len(returns) // 2
model = hmm.GaussianHMM(2, startprob_prior=2.0, n_iter=100, n_init=4, random_state=0)
model.fit(returns[:split])
volatility = np.sqrt(252 * model.covars_.ravel())
calm = int(volatility.argmin())
names = ["calm" if state == calm else "turbulent" for state in range(2)]
for name, sigma, days in zip(names, volatility, model.chain.dwell_times(), strict=True):
    print(f"{name}: volatility {sigma:.0%} a year, lasts {days:.0f} days")

# Each day's position uses only the days before it. predict_proba would peek at later ones.
so_far = model.filter_proba(returns)
invested = so_far[split - 1 : -1, calm] > 0.5
print(f"held throughout: {np.prod(1 + returns[split:]) - 1:+.0%}")
print(f"held when calm: {np.prod(1 + invested * returns[split:]) - 1:+.0%}")

path = model.predict(returns)
figure, (top, bottom) = plt.subplots(2, figsize=(9, 5), sharex=True, layout="constrained")
plot.states(100 * np.cumprod(1 + returns), path, top, names=names).set(xlabel="", ylabel="price")
plot.posteriors(so_far, bottom, names=names).set(xlabel="day", ylabel="probability so far")
figure.savefig("market_regimes.png")
