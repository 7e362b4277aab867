"""Compare the linear games' mean regret at T = 10,000 with independent float64 implementations.

    python scripts/bandit_means.py

It prints a table, and exits non-zero if a mean is over four standard errors off, or over its bound.
"""

import math

import numpy as np
from reference_means import report

import jaxinv as ji
from jaxinv import learners, sets

ROUNDS = 10_000
# Each set with its constant loss vector.
COLUMNS = {
    "ball": (sets.Ball(5), [1, 0, 0, 0, 0]),
    "box": (sets.Box([-1] * 5, [1] * 5), [0.2] * 5),
    "simplex": (sets.Simplex(5), [0, 0.25, 0.5, 0.75, 1]),
    "polytope": (
        sets.Polytope([*-np.eye(3), [1, 1, 1], [1, 2, 0]], [0, 0, 0, 2, 2]),
        [1, -1, -0.5],
    ),
    "grid": (sets.Paths.grid(3, 3), [1, 3, 2, 0, 3, 1, 2, 3, 1, 0, 2, 1]),
}
# Each mean with its standard error, in the order of COLUMNS. Full information is deterministic.
BANDIT = {
    "SCRiBLe": [(1031, 7), (2109, 11), (932, 4), (1770, 13), (10400, 107)],
    "SCRiBLe, eigen": [(1036, 7), (2114, 10), (930, 3), (1778, 12), (10584, 109)],
    "SCRiBLe, the 2008 η": [(2075, 4), (3472, 7), (2220, 5), (3149, 9), (16920, 86)],
    "ExploreExploit": [(1709, 11), (2803, 4), (1311, 4), None, None],
    "OnePointGradient": [(3201, 3), (4586, 4), None, None, None],
    "Exp2": [None, (953.4, 1.6), (571.4, 0.3), (943.1, 1.7), (4655, 10)],
    "OSMD": [(487.1, 1.6), (953.8, 1.6), None, None, None],
}
FULL_INFORMATION = {
    "FTRL, barrier": [(mean, 0.002) for mean in (198.99, 385.19, 317.12, 471.84, 2619.46)],
    "FTRL, quadratic": [(1.0, 0.0002), (1.0, 0.0002), (0.607, 0.0002), None, None],
    "FTRL, entropy": [None, None, (1.006, 0.0002), None, None],
    "OGD": [(1.0, 0.0002), (1.0, 0.0002), (0.805, 0.0002), None, None],
    "MWU": [None, None, (126.66, 0.002), None, None],
}
REFERENCE = BANDIT | FULL_INFORMATION


def pairing(name: str, column: str) -> tuple[ji.Problem, ji.Learner]:
    actions, vector = COLUMNS[column]
    game = ji.problems.Bandit if name in BANDIT else ji.problems.FullInformation
    problem = game(actions, ji.losses.Constant(vector))
    kind, _, variant = name.partition(", ")
    if variant == "the 2008 η":
        spec = problem.spec(ROUNDS)
        rate = math.sqrt(spec.domain.barrier.theta * math.log(ROUNDS) / ROUNDS)
        return problem, learners.SCRiBLe(rate / (4 * spec.domain.barrier.dim * spec.loss_bound))
    options = {"sampling" if kind == "SCRiBLe" else "regularizer": variant} if variant else {}
    return problem, getattr(learners, kind)(**options)


def compare(name: str, column: str, trials: int = 256) -> tuple[float, float, float]:
    """Return our mean, its standard error, and its distance in errors: ∞ if over its bound."""
    expected, their_error = REFERENCE[name][list(COLUMNS).index(column)]
    result = ji.run(*pairing(name, column), rounds=ROUNDS, trials=trials if name in BANDIT else 2)
    row = ji.summary(result).iloc[0]
    distance = (row["mean"] - expected) / math.hypot(row["stderr"], their_error)
    return row["mean"], row["stderr"], distance if row["mean"] <= row["bound"] else math.inf


if __name__ == "__main__":
    report(COLUMNS, REFERENCE, compare)
