"""Compare mean regret at T = 10,000 with independent float64 implementations.

    python scripts/reference_means.py

It prints a table, and exits non-zero if a mean is more than four standard errors off.
"""

import dataclasses
import math
import sys
from collections.abc import Callable

import numpy as np

import jaxinv as ji
from jaxinv import learners, problems

NOISY = problems.FiniteSets(10, 16, agent=ji.agents.Perturbed(0.1))
# Each problem, with the trials that we run.
COLUMNS = {
    "Segments(2)": (problems.Segments(2), 1024),
    "Segments(20)": (problems.Segments(20), 64),
    "Segments(200)": (problems.Segments(200), 8),
    "FiniteSets(10, 16)": (problems.FiniteSets(10, 16), 64),
    "Perturbed(0.1)": (NOISY, 64),
}
# Each mean, with its standard error, in the order of COLUMNS.
REFERENCE = {
    "OGD": [(3.78, 0.04), (12.49, 0.19), (31.07, 0.17), (7.18, 0.11), (209.1, 1.1)],
    "FTRL": [(10.96, 0.26), (31.79, 0.13), (46.42, 0.12), (26.93, 0.13), (238.6, 1.0)],
    "ONS": [(9.11, 0.17), (31.57, 0.12), (46.38, 0.12), (26.61, 0.10), (237.6, 1.0)],
    "MetaGrad": [(9.39, 0.17), (31.65, 0.11), (46.39, 0.12), (26.56, 0.10), (237.7, 1.0)],
    "CoRectron": [(3.14, 0.04), (10.12, 0.19), (26.13, 0.14), (6.10, 0.11), (232.4, 1.0)],
    "VariableMetric": [(5.38, 0.03), (29.39, 0.09), (46.42, 0.11), (18.43, 0.07), None],
    "RevocableMetric": [(4.46, 0.02), (16.71, 0.06), (38.17, 0.07), (8.14, 0.06), None],
    "Arc": [(2.02, 0.06), None, None, None, None],
    "EllipsoidalCones": [(1.00, 0.02), (16.35, 0.15), (103.9, 1.1), (7.96, 0.09), None],
    "ProjectedCones": [(2.51, 0.04), (84, 11), (132, 12), (16.0, 1.1), None],
    "GaussianCut": [(2.71, 0.04), (8.42, 0.13), (24.43, 0.18), (4.04, 0.10), (233.3, 1.0)],
    "GaussianCut, runner-up": [
        (1.40, 0.05),
        (4.37, 0.13),
        (13.57, 0.16),
        (2.73, 0.08),
        (5.89, 0.13),
    ],
    "OnlineLogit": [(1.82, 0.05), (6.68, 0.15), (17.13, 0.17), (3.29, 0.13), (4.21, 0.13)],
}


def pairing(name: str, problem: ji.Problem) -> tuple[ji.Problem, ji.Learner]:
    if name == "EllipsoidalCones":
        # Its first axis is 45° from the truth. The sets look the same from every truth.
        first, second = np.eye(problem.dim)[:2]
        fixed = dataclasses.replace(problem, truth=first)
        return fixed, learners.EllipsoidalCones(first + second, math.radians(60))
    if name.startswith("GaussianCut"):
        return problem, learners.GaussianCut(0.1 * (problem is NOISY), name.endswith("runner-up"))
    return problem, getattr(learners, name)()


def compare(name: str, column: str) -> tuple[float, float, float]:
    """Return our mean, its standard error, and its distance from the reference in errors."""
    problem, trials = COLUMNS[column]
    expected, their_error = REFERENCE[name][list(COLUMNS).index(column)]
    row = ji.summary(ji.run(*pairing(name, problem), rounds=10_000, trials=trials)).iloc[0]
    distance = (row["mean"] - expected) / math.hypot(row["stderr"], their_error)
    return row["mean"], row["stderr"], distance


def report(columns: dict, reference: dict, compare: Callable) -> None:
    print(f"| learner | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    distances = []
    for name, expected in reference.items():
        cells = [
            compare(name, c) if known else None for c, known in zip(columns, expected, strict=True)
        ]
        distances += [abs(cell[2]) for cell in cells if cell]
        texts = [f"{cell[0]:.2f} ± {cell[1]:.2f}" if cell else "–" for cell in cells]
        print(f"| {name} | {' | '.join(texts)} |", flush=True)
    print(
        f"\nThe farthest of {len(distances)} means is {np.max(distances):.1f} standard errors off."
    )
    sys.exit(not np.max(distances) <= 4)


if __name__ == "__main__":
    report(COLUMNS, REFERENCE, compare)
