"""How the agent of the inverse game picks a point of the round's set."""

from typing import Any, Protocol

from jax import Array

from jaxinv.components import component

__all__ = ["Optimal"]


class Agent(Protocol):
    def choose(self, feasible: Any, truth: Array, key: Array) -> Array: ...


@component
class Optimal:
    """Always pick the best point under the truth."""

    def choose(self, feasible: Any, truth: Array, key: Array) -> Array:
        return feasible.argmax(truth)
