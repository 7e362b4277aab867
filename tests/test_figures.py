"""Mean regret against published figures and independent float64 implementations."""

import numpy as np
import pytest
from support import assert_mean

import jaxinv as ji
from jaxinv.learners import OGD, ONS


@pytest.mark.parametrize(
    ("dim", "trials", "mean", "rounding"),
    [(2, 8192, 9.03, 0.01), (20, 512, 31.71, 0.01), (200, 64, 46.3, 0.05)],
)
def test_ons_on_segments(dim, trials, mean, rounding):
    result = ji.run(ji.problems.Segments(dim), ONS(), rounds=10_000, trials=trials)
    assert_mean(result.regret[0, :, -1], mean, rounding)
    assert (result.surrogate_regret <= result.bound).all()
    assert (result.regret <= result.surrogate_regret + 1e-5).all()


def test_adversary():
    record = [10**4, 10**5, 10**6]
    learners = {"ons": ONS(), "ogd": OGD()}
    result = ji.run(ji.problems.Adversary(5), learners, rounds=10**6, trials=16, record=record)
    expected = [[168, 336, 515], [390, 1255, 3990]]
    np.testing.assert_allclose(result.regret.mean("trial"), expected, rtol=0.02)
    assert (result.regret <= result.bound).all()
    assert (result.mistakes == result.t).all()


def test_bounds_have_their_stated_values():
    learners = {"ons": ONS(), "ogd": OGD(), "step": OGD(0.04), "void": ONS(eta=0.25)}
    result = ji.run(ji.problems.Segments(2), learners, rounds=100, trials=1, record=[100])
    gamma = 25 / 49
    epsilon = 2 / (2 * gamma) ** 2
    ons = (np.log(1 + 1 / (2 * epsilon)) / gamma + 2 * gamma * epsilon) / (0.05 * 0.8)
    np.testing.assert_allclose(result.bound[:, 0, 0], [ons, 60, 50 + 8, np.nan], rtol=1e-5)


@pytest.mark.parametrize("options", [{"gradient_bound": 0.5}, {"truth": [3.0, 0.0]}], ids=str)
def test_no_bound_where_the_problem_breaks_its_promise(options):
    def draw(key, round):
        return ji.sets.Segment(ji.random.sphere(key, (2,)))

    problem = ji.problems.Inverse(draw, ji.sets.Ball(2), **{"gradient_bound": 2.0} | options)
    result = ji.run(problem, OGD(), rounds=200, trials=8).isel(t=-1)
    assert result.bound.isnull().all()
    assert result.regret.notnull().all()
