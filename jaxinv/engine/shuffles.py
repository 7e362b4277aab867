"""Replaying one log of listed choices in many orders, without copying it."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxinv.components import cast, component
from jaxinv.engine.compiler import exact_products, tuned_jit
from jaxinv.engine.game import Game, Player
from jaxinv.engine.observed import Observed
from jaxinv.engine.strategy import Strategy
from jaxinv.engine.tile import each_trial
from jaxinv.protocols import Learner, Spec
from jaxinv.sets import Finite

_LANES_FROM, _LANES_UP_TO_DIM = 16, 16


@component
class ListedLog:
    """Round s offers `sizes[s]` rows of `points` from `starts[s]` on, which is at most `width`."""

    points: Any
    starts: Any
    sizes: Any
    chosen: Any
    width: int

    def scene(self, s: Array) -> tuple[Finite, Array]:
        rows = self.starts[s] + jnp.arange(self.width)
        offered = jnp.take(self.points, rows, axis=0, mode="clip").astype(float)
        mask = jnp.arange(self.width) < self.sizes[s]
        return Finite(offered, mask), self.points[self.chosen[s]].astype(float)


def replay_shuffles(
    learner: Learner, spec: Spec, log: ListedLog, orders: Any, stops: Any
) -> tuple[Array, Array]:
    """Return the prediction and the mean prediction after `stops[k]` rounds of each order."""
    lanes = len(orders) >= _LANES_FROM and spec.domain.dim <= _LANES_UP_TO_DIM
    strategy = Strategy(len(orders), lanes, 0, exact_products(jax.default_backend()))
    return _replay_shuffles(strategy, learner, spec, log, orders, stops)


@tuned_jit
def _replay_shuffles(
    strategy: Strategy, learner: Learner, spec: Spec, log: ListedLog, orders: Array, stops: Array
) -> tuple[Array, Array]:
    learner, spec = cast((learner, spec))
    key, nothing = jax.random.key(0, impl="threefry2x32"), jnp.zeros(spec.domain.dim)
    game = Game(Observed(), spec, None, None, key, key)

    def one_order(order: Array) -> tuple[Array, Array]:
        def play(t: Array, player: Player) -> Player:
            return game.play(learner, player, log.scene(order[t]), t + 1, not strategy.lanes)

        def to_stop(player: Player, span: tuple[Array, Array]) -> tuple[Player, Any]:
            player = lax.fori_loop(*span, play, player)
            latest, _ = learner.act(spec, player.state, key)
            return player, (latest, (player.scores["decision"] + latest) / (span[1] + 1))

        first = Player(learner.init(spec), nothing, {"decision": nothing}, None, jnp.zeros((), int))
        return lax.scan(to_stop, first, (jnp.append(0, stops[:-1]), stops))[1]

    return each_trial(one_order, strategy)(orders)
