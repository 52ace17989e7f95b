"""Find expansions and recessions in quarterly growth, and forecast the next two years.

The data are simulated, from an autoregression whose level, memory and noise switch.
"""

import matplotlib.pyplot as plt

import fasthmm
from fasthmm import emissions as em
from fasthmm import plot

regimes = em.Regression(
    lags=1, intercepts=[-0.8, 0.5], coefficients=[0.2, 0.5], covariances=[0.8, 0.15]
)
truth = fasthmm.HMM("stationary", [[0.85, 0.15], [0.04, 0.96]], regimes)
samples, phases = truth.sample(320, random_state=3)
growth = samples[:, 0]

fit = fasthmm.fit(growth, 2, em.Regression(lags=1))
print(fit.summary())

# A regression's states are sorted by their share, so the rare one comes first.
path = fit.model.predict(growth)
figure, axes = plt.subplot_mosaic("AA;BC", figsize=(9, 5.5), layout="constrained")
plot.states(growth, path, axes["A"], names=["recession", "expansion"])
axes["A"].set(title="Simulated growth", xlabel="quarter", ylabel="%")
plot.forecast(fit.model.forecast(growth, 8), growth[-24:], axes["B"]).set(ylabel="%")
plot.residuals(fit, growth, axes["C"])
figure.savefig("switching_autoregression.png")
