import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from support import game_of

import jaxinv as ji
from jaxinv import learners as L
from jaxinv.learners.inverse.gaussian_cut import _hazard
from jaxinv.protocols import InverseFeedback

pytestmark = pytest.mark.usefixtures("x64")


def history(problem, learner, rounds=400, trials=24):
    """Return each trial's truth, and its state after every round."""

    def trial(key):
        game = game_of(problem, rounds, key)

        def one_round(state, t):
            decision, state = game.act(learner, state, t)
            state = learner.update(
                game.spec, state, game.judge(None, game.deal(t)[0], decision, t)[0]
            )
            return state, state

        states = jax.lax.scan(one_round, learner.init(game.spec), jnp.arange(1, rounds + 1))[1]
        return game.hidden.truth, states

    return jax.tree.map(np.asarray, jax.jit(jax.vmap(trial))(ji.trial_keys(0, trials)))


def assert_in_cone(point, cone, rank):
    z = np.einsum("...i,...ij->...j", point, cone.frame)
    inside = np.arange(1, z.shape[-1]) < np.asarray(rank)[..., None]
    spread = np.where(inside, z[..., 1:] ** 2 / np.where(inside, cone.widths, 1), 0).sum(-1)
    assert (z[..., 0] >= 0).all()
    assert (spread <= z[..., 0] ** 2 * (1 + 1e-7)).all()


@pytest.mark.parametrize("dim", [2, 5])
@pytest.mark.parametrize("kind", [ji.problems.Segments, ji.problems.Adversary])
def test_the_cones_hold_the_truth(kind, dim):
    fixed = np.ones(dim) / np.sqrt(dim)
    truth, cones = history(kind(dim, truth=fixed), L.EllipsoidalCones(np.eye(dim)[0], 1.2))
    assert_in_cone(truth[:, None], cones, dim)
    assert (cones.widths[:, -1].prod(-1) < 0.01 * np.tan(1.2) ** (2 * dim - 2)).all()

    truth, states = history(kind(dim), L.ProjectedCones())
    assert_in_cone(np.einsum("ktij,kj->kti", states.basis, truth), states.cone, states.rank)
    assert (states.rank[:, -1] == dim).all()


@pytest.mark.parametrize(
    "problem", [ji.problems.FiniteSets(2, 5), ji.problems.Adversary(2)], ids=str
)
def test_the_arc_holds_the_truth(problem):
    truth, arc = history(problem, L.Arc())
    past_low = (np.arctan2(truth[:, 1], truth[:, 0])[:, None] - arc.low + 1e-9) % (2 * np.pi)
    assert (past_low <= arc.high - arc.low + 2e-9).all()
    assert (arc.high - arc.low)[:, -1].max() < 0.05


def test_revocation_keeps_the_cut_sum_bounded():
    """Without it, cutting by e₁ for as long as w₁ < ρ has a linear sum."""
    dim, learner = 10, L.RevocableMetric()
    spec = ji.Spec(ji.sets.Ball(dim), 3000, 2.0, 2.0)

    def cut(state, _):
        gap = jnp.maximum(1 - state.w[0], 0)
        feedback = InverseFeedback(-jnp.eye(dim)[0] * (gap > 0), None, None, None, None)
        return learner.update(spec, state, feedback), gap

    state, gaps = jax.lax.scan(cut, learner.init(spec), length=spec.rounds)
    assert state.alive < state.mistakes
    assert gaps[-1] == 0
    assert gaps.sum() <= (51 / 8 + 0.003) * np.sqrt(dim)


def test_a_full_buffer_is_reported():
    with pytest.raises(ji.TrialError, match=r"trial 0, round 4 .* raise capacity"):
        ji.run(ji.problems.Adversary(9), L.RevocableMetric(capacity=3), rounds=20, trials=2)


def test_hazard_equals_scipy_in_both_tails():
    z = np.array([-1e9, -30, -10.01, -9.99, -1, 0, 2, 9])
    r, r_plus_z = jax.vmap(_hazard)(z)
    np.testing.assert_allclose(
        r[1:], np.exp(stats.norm.logpdf(z) - stats.norm.logcdf(z))[1:], 1e-11
    )
    np.testing.assert_allclose(r_plus_z, [1e-9, *(r + z)[1:]], 1e-10)
