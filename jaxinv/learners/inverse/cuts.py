"""What the cutting-plane learners share. They assume an optimal agent."""

import jax.numpy as jnp
from jax import Array

from jaxinv.protocols import InverseFeedback, Spec


def unit_cut(feedback: InverseFeedback) -> Array:
    """Return v = −g/‖g‖, for which (c* − w)·v ≥ 0. It is 0 in a correct round."""
    length = jnp.linalg.norm(feedback.gradient)
    return feedback.gradient * (-1 / jnp.where(length == 0, 1, length))


def cut_bound(spec: Spec, cuts: float, suboptimality: Array) -> Array:
    """Return the bound on regret that follows from Σ (c* − w)·v ≤ `cuts`·ρ."""
    regret = spec.gradient_bound * cuts * spec.domain.largest_norm
    return jnp.where(suboptimality == 0, regret, jnp.nan)
