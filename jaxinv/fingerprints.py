"""Noticing that a user's code has changed.

`jax.jit` caches by a function's identity, so it would go on using the old value of a global that
the function reads. Users' code is therefore traced at each call, and compiled code and checkpoints
are keyed by a hash of the trace.
"""

import enum
import functools
import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jaxinv.checks import is_traced
from jaxinv.components import cast, is_component, plain_array
from jaxinv.describe import describe_solver


def has_users_code(tree: Any) -> bool:
    return any(
        getattr(part, "needs_code", False) or not type(part).__module__.startswith("jaxinv.")
        for part in _components(tree)
    )


def fingerprint(function: Callable[..., Any], *args: Any) -> str:
    """Hash what a function of components computes. It is "" if all their code is jaxinv's."""
    if not has_users_code(args):
        return ""
    # A new lambda has no cached trace.
    return digest(jax.make_jaxpr(lambda *args: function(*cast(args)), return_shape=True)(*args))


def jit_by_fingerprint(function: Callable[..., Any]) -> Callable[..., Any]:
    keyed = jax.jit(lambda _, *args: function(*args), static_argnums=0)
    return functools.wraps(function)(lambda *args: keyed(fingerprint(function, *args), *args))


def digest(traced: Any) -> str:
    """Hash a tuple of jaxprs, numbers and the like, and the host solvers of any sets in it."""
    solvers = [vars(part)["solve"] for part in _components(traced) if "solve" in vars(part)]
    hashed = hashlib.sha256(json.dumps(list(map(describe_solver, solvers))).encode())
    for part in _contents(traced):
        hashed.update(part)
    return hashed.hexdigest()


def _components(tree: Any) -> Iterator[Any]:
    for part in filter(is_component, jax.tree.leaves(tree, is_leaf=is_component)):
        yield part
        yield from _components(list(vars(part).values()))


def _contents(value: Any) -> Iterator[bytes]:
    """Yield all that is the same in every process. A printed jaxpr leaves its arrays out."""
    if hasattr(value, "eqns"):
        yield from _contents(_as_tuples(value))
    elif isinstance(value, tuple | list):
        yield f"{len(value)}(".encode()
        for item in value:
            yield from _contents(item)
    elif isinstance(value, int | float | str | np.dtype | enum.Enum):
        yield f"{value!r},".encode()
    elif hasattr(value, "__array__") and not is_traced(value):
        with jax.core.eval_context():
            array = np.asarray(plain_array(value))
        yield from (f"{array.dtype}{array.shape}".encode(), array.tobytes())
    else:
        yield b"?"


def _as_tuples(closed: Any) -> tuple[Any, ...]:
    jaxpr = getattr(closed, "jaxpr", closed)
    made = (var for eqn in jaxpr.eqns for var in eqn.outvars)
    numbers = {var: k for k, var in enumerate([*jaxpr.constvars, *jaxpr.invars, *made])}

    def read(variables: Any) -> list[Any]:
        return [[var.val] if isinstance(var, Literal) else numbers[var] for var in variables]

    steps = [(eqn.primitive.name, read(eqn.invars), list(eqn.params.items())) for eqn in jaxpr.eqns]
    return getattr(closed, "consts", ()), steps, read(jaxpr.outvars)
