"""Taking items in order of merit."""

import jax.numpy as jnp
from jax import Array

# Up to this many items, comparing all pairs vectorises and so beats a sort.
_PAIRWISE = 128


def weight_ahead(merit: Array, weights: Array) -> Array:
    """Sum for each item the weights of those with more merit, or as much and listed first."""
    if len(merit) <= _PAIRWISE:
        index = jnp.arange(len(merit))
        theirs, own = merit[:, None], merit[None, :]
        ahead = (theirs > own) | ((theirs == own) & (index[:, None] < index[None, :]))
        return weights @ ahead.astype(weights.dtype)
    order = jnp.argsort(-merit, stable=True)
    return jnp.zeros_like(weights).at[order].set(jnp.cumsum(weights[order]) - weights[order])
