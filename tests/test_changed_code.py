"""A user's code may read a global that changes between two calls, as in a notebook."""

import types

import jax.numpy as jnp
import numpy as np
import pytest

import jaxinv as ji

ROWS = np.random.default_rng(0).normal(size=(400, 3))
SEGMENTS, BALL = ji.problems.Segments(3), ji.sets.Ball(3)


def own_learner(world):
    @ji.component
    class Own:
        def init(self, spec):
            return jnp.full(3, world.start)

        def act(self, spec, state, key):
            return state, state

        def update(self, spec, state, feedback):
            return state - world.rate * feedback.gradient

        def bound(self, spec, state, round, suboptimality):
            return world.bound * round

    return Own()


def ran(problem, learner):
    def call(**options):
        result = ji.run(problem, learner, rounds=20, trials=2, **options)
        return np.stack([result.regret, result.bound])

    return call


def run_a_learner(world):
    return ran(SEGMENTS, own_learner(world))


def run_a_problem(world):
    def draw(key, round):
        return ji.sets.Finite(jnp.asarray(world.rows).reshape(-1, 4, 3)[round])

    return ran(ji.problems.Inverse(draw, BALL, gradient_bound=20.0), ji.learners.OGD())


def run_on_a_convex_set(world):
    ball = ji.sets.Convex(
        lambda x: -jnp.log(1 - (x - world.start) @ (x - world.start)),
        1,
        np.zeros(3),
        lambda c: world.start + c / jnp.linalg.norm(c),
    )
    losses = ji.losses.Sequence(ROWS[:20])
    return lambda: ran(ji.problems.Bandit(ball, losses), ji.learners.SCRiBLe())()


def simulate_a_learner(world):
    learner = own_learner(world)
    return lambda: ji.simulate(SEGMENTS, learner, ji.trial_keys(0, 2), rounds=20).regret


def replay_a_learner(world):
    learner, offered = own_learner(world), ji.sets.Finite(ROWS.reshape(-1, 4, 3))
    return lambda: ji.replay(learner, offered, ROWS[::4]).predictions


def replay_a_set(world):
    @ji.component
    class Cube:
        dim: int = 3

        def argmax(self, c):
            return jnp.where(c > 0, 10 * world.rate, 0.0)

    return lambda: ji.replay(ji.learners.OGD(), Cube(), np.eye(3)).predictions


def new_world():
    return types.SimpleNamespace(start=0.1, rate=0.1, bound=1.0, rows=ROWS.copy())


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (run_a_learner, "start"),
        (run_a_learner, "rate"),
        (run_a_learner, "bound"),
        (run_a_problem, "rows"),
        (run_on_a_convex_set, "start"),
        (simulate_a_learner, "rate"),
        (replay_a_learner, "start"),
        (replay_a_set, "rate"),
    ],
)
def test_the_next_call_sees_the_change(make, name):
    world = new_world()
    call = make(world)
    before = call()
    vars(world)[name] *= 3  # in place, for the array
    after = call()
    assert not np.array_equal(before, after, equal_nan=True)
    np.testing.assert_array_equal(after, make(world)())


def test_a_checkpoint_notices_one_entry_of_a_large_array(tmp_path):
    world = new_world()
    np.testing.assert_array_equal(*(run_a_problem(world)(checkpoint=tmp_path) for _ in range(2)))
    world.rows[200, 1] += 1
    with pytest.raises(ji.InputError, match="the code that OGD runs was edited"):
        run_a_problem(world)(checkpoint=tmp_path)


def test_unchanged_code_is_not_compiled_again(compilations):
    calls = [make(new_world()) for make in (run_a_problem, simulate_a_learner, replay_a_learner)]
    for call in calls:
        call()
    compilations.clear()
    for call in calls:
        call()
    assert not compilations


def test_a_problem_keeps_the_arrays_that_it_was_built_with():
    rows, upper = ROWS[:20].copy(), np.ones(3)
    problem = ji.problems.FullInformation(ji.sets.Box(-upper, upper), ji.losses.Sequence(rows))
    call = ran(problem, ji.learners.OGD())
    before = call()
    rows *= -1
    upper *= 2
    np.testing.assert_array_equal(call(), before)
