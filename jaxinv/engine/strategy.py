"""How trials are played. It follows from the configuration and the machine, never the clock."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxinv.components import cast
from jaxinv.engine.compiler import exact_products
from jaxinv.engine.game import Game
from jaxinv.protocols import Learner, Problem

# Narrower rows tempt LLVM to vectorise the wrong loop; wider ones gain nothing.
_LEAST_LANES, _MOST_LANES = 64, 512
_TILE_BYTES = 2**17
_CACHE_BYTES = 2**21
_GPU_TILE_BYTES, _GPU_LANES = 2**28, 2**17
_FEW_TRIALS = 8
_WINDOW = 64
_WINDOW_BYTES = 2**26
_COSTLY_STATE_BYTES = 1024


class Strategy(NamedTuple):
    """A call plays `tile` trials: in lock step across `lanes`, or else one after another.

    A trial on its own skips correct rounds if `window`, the rounds judged at once, is not 0.
    """

    tile: int
    lanes: bool
    window: int = 0
    matmul_precision: str | None = None


class Footprint(NamedTuple):
    """The bytes of one trial's state, and of one round's scene."""

    state: int
    scene: int


def measure(problem: Problem, learner: Learner, rounds: int) -> Footprint:
    def first_round(problem: Problem, learner: Learner) -> tuple[Any, Any]:
        problem, learner = cast((problem, learner))
        game = Game.set_up(problem, rounds, jax.random.key(0, impl="threefry2x32"))
        return learner.init(game.spec), game.deal(jnp.array(1))

    state, scene = jax.eval_shape(first_round, problem, learner)
    return Footprint(size_in_bytes(state), size_in_bytes(scene))


def size_in_bytes(shapes: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def choose_strategy(
    problem: Problem, learner: Learner, footprint: Footprint, trials: int, platform: str
) -> Strategy:
    """Choose for one core, or one accelerator, that has `trials` trials to play."""
    size, padded = max(1, sum(footprint)), 1 << (trials - 1).bit_length()
    if platform != "cpu":
        lanes = min(padded, _GPU_LANES, _power_of_two(_GPU_TILE_BYTES // size))
        return Strategy(lanes, lanes=True, matmul_precision=exact_products(platform))

    fits_lanes = trials >= _FEW_TRIALS and size * _LEAST_LANES <= _CACHE_BYTES
    may_skip = getattr(learner, "skips_correct_rounds", False) and not problem.adaptive
    costly_update = footprint.state >= _COSTLY_STATE_BYTES
    alone = min(_power_of_two(trials // 4), _power_of_two(_CACHE_BYTES // size), 32)
    if may_skip and (not fits_lanes or (problem.mostly_correct and costly_update)):
        window = min(_WINDOW, _power_of_two(_WINDOW_BYTES // max(1, footprint.scene)))
        return Strategy(alone, lanes=False, window=window)
    if not fits_lanes:
        return Strategy(alone, lanes=False)
    lanes = min(max(_power_of_two(_TILE_BYTES // size), _LEAST_LANES), _MOST_LANES)
    return Strategy(min(lanes, max(padded, 16)), lanes=True)


def _power_of_two(most: int) -> int:
    return 1 << max(0, most.bit_length() - 1)
