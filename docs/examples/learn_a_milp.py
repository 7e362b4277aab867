"""Learn a factory's profits from its production plans, as its resources change from day to day."""

import jax
import numpy as np

import jaxinv as ji

rng = np.random.default_rng(0)
usage = rng.integers(1, 10, (3, 6))  # of three resources, by six products
profits = rng.uniform(0.5, 1, 6) * usage.sum(axis=0)
stocks = rng.integers(20, 60, (80, 3))


def plans(stock):
    return ji.sets.Program(usage, stock, upper=5, integer=True)


with jax.enable_x64(True):
    observed = np.array([plans(stock).argmax(profits) for stock in stocks])
    # The right-hand side has one more axis than usual, so it is per round.
    learnt = ji.replay(ji.learners.GaussianCut(), plans(stocks), observed)
    lost = np.asarray(observed - learnt.suggestions) @ profits / (observed @ profits)

print(f"Profit lost by our plans: {lost[:10].mean():.1%} at first, {lost[-20:].mean():.2%} at last")
