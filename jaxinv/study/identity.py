"""Telling whether two runs are of the same study."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxinv import __version__
from jaxinv.components import cast
from jaxinv.engine import tile
from jaxinv.engine.game import Game
from jaxinv.engine.strategy import Strategy
from jaxinv.sets import Callback
from jaxinv.study.case import Job
from jaxinv.study.describe import describe_solver


def without_trials(configuration: Mapping[str, Any]) -> dict[str, Any]:
    """Trial i is the same whatever their number."""
    return {name: value for name, value in configuration.items() if name != "trials"}


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def first_difference(old: Any, new: Any, path: Sequence[str] = ()) -> str | None:
    """Name the first place at which two studies differ, given each case's configuration.

    >>> first_difference({"a": {"step": 0.1}}, {"a": {"step": 0.2}})
    'step was 0.1, and is now 0.2'
    """
    if not path and len(old) == 1 and list(old) == list(new):  # one case needs no name
        return first_difference(next(iter(old.values())), next(iter(new.values())), [""])
    place = ".".join(filter(None, path)) or "the list of cases"
    if isinstance(old, dict) and isinstance(new, dict):
        if list(old) != list(new) and old.get("kind") == new.get("kind"):
            return f"{place} had {_short(list(old))}, and now has {_short(list(new))}"
        differences = (first_difference(old[key], new.get(key), (*path, key)) for key in old)
        return next(filter(None, differences), None)
    if json.dumps(old) == json.dumps(new) or old == new:
        return None
    if path[-1] == "source":
        return f"the source of {place.removesuffix('.source')} was edited"
    return f"{place} was {_short(old)}, and is now {_short(new)}"


def _short(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."


def program_digest(job: Job) -> tuple[str, str]:
    """Return the versions in use, and a hash of the job's traced code under them.

    It sees what a class's source does not: helpers, closures, and constants kept elsewhere.
    """
    setup = tile.Setup((), Strategy(1, lanes=False))

    def one_round(match: tile.Match) -> Any:
        keys, one = jax.random.split(jax.random.key(0, impl="threefry2x32"), 1), jnp.array(1)
        first, _ = tile.start(setup, match, keys)
        return tile.advance(setup, match, keys, first, one - 1, one[None], 1)

    def first_scene(match: tile.Match) -> Any:
        key = jax.random.key(0, impl="threefry2x32")
        return Game.set_up(*cast(match[:2]), key).deal(jnp.array(1))

    with jax.enable_x64(job.dtype == "float64"):
        text = jax.jit(one_round).lower(job.match).as_text()
        scene = jax.eval_shape(first_scene, job.match)
    parts = jax.tree.leaves(scene, is_leaf=lambda part: isinstance(part, Callback))
    solvers = [describe_solver(part.solve) for part in parts if isinstance(part, Callback)]
    return f"jaxinv {__version__}, jax {jax.__version__}", digest([text, solvers])
