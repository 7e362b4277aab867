"""Making a user's random function give the same draws in both precisions.

`jax.random` gives unrelated values in float32 and float64, so the function is always traced in
float32. Running it in float32 too would leave float64 trials at the mercy of the compiler's
rounding, so under x64 its arithmetic is widened.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import jaxprs_in_params

from jaxinv.components import cast
from jaxinv.jaxprs import bind, called, interpret

_NARROW = {jnp.dtype("float64"): jnp.float32, jnp.dtype("int64"): jnp.int32}
_TIED_TO_FLOAT32 = ("bitcast_convert_type", "pure_callback", "nextafter")


def with_same_draws(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function of arrays, with float32's random numbers and the current precision."""
    if not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        return cast(function(*args))
    leaves, structure = jax.tree.flatten(args)
    narrow = [
        leaf.astype(_NARROW[leaf.dtype]) if leaf.dtype in _NARROW else leaf for leaf in leaves
    ]
    with jax.enable_x64(False):
        trace = jax.make_jaxpr(lambda *a: cast(function(*a)), return_shape=True)
        closed, shapes = trace(*jax.tree.unflatten(structure, narrow))
    inputs = [a if a.dtype == jnp.float64 else b for a, b in zip(leaves, narrow, strict=True)]
    return jax.tree.unflatten(jax.tree.structure(shapes), interpret(closed, inputs, _apply, cast))


def _apply(eqn: Any, inputs: list[Any]) -> list[Any]:
    if (inner := called(eqn)) is not None:
        return interpret(inner, inputs, _apply, cast)
    if eqn.primitive.name in _TIED_TO_FLOAT32 or list(jaxprs_in_params(eqn.params)):
        pairs = zip(inputs, eqn.invars, strict=True)
        inputs = [x if x.dtype == var.aval.dtype else x.astype(var.aval.dtype) for x, var in pairs]
        return cast(bind(eqn, *inputs))
    widened = {
        name: jnp.dtype("float64")
        for name, value in eqn.params.items()
        if isinstance(value, jnp.dtype) and value == jnp.float32
    }
    return cast(bind(eqn, *inputs, **widened))
