"""Follow the regularised leader."""

import math
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxinv.components import component
from jaxinv.learners.needs import require_domain, require_simplex, tested_in_float32
from jaxinv.protocols import FULL_INFORMATION, INVERSE, Spec


class Sums(NamedTuple):
    gradients: Array
    squared_norms: Array


@component
class FTRL:
    """FTRL on the Fenchel–Young loss (Sakaue, Bao and Tsuchiya, AISTATS 2025, arXiv 2501.13648).

        w = argmin over Θ of (Σg)·c + βψ(c),   β = (2^¼/b)·√(Σ‖g‖²)

    "quadratic" has ψ = ½‖c − centre‖², the ℓ₂ norm and b² = 2^(5/2)·D². "entropy", on the simplex,
    has the ℓ∞ norm and b² = max(2^(9/2), ln n). Regret is at most 2^(5/4)·b·√(Σ‖g‖²) + Δ. The
    constants come from secondary sources, not from the paper itself.

    >>> import jaxinv as ji
    >>> ji.replay(FTRL(), ji.sets.Finite([[0], [1]]), [[1], [1]]).predictions.tolist()
    [[0.0], [1.0]]
    """

    regularizer: Literal["quadratic", "entropy"] = "quadratic"

    games = (INVERSE, FULL_INFORMATION)
    skips_correct_rounds = True

    def width(self, spec: Spec) -> Any:
        """Return b."""
        if self.regularizer == "entropy":
            return math.sqrt(max(2**4.5, math.log(spec.domain.dim)))
        return 2**1.25 * spec.domain.diameter

    def init(self, spec: Spec) -> Sums:
        return Sums(jnp.zeros(spec.domain.dim), jnp.zeros(()))

    def act(self, spec: Spec, state: Sums, key: Array) -> tuple[Array, Sums]:
        beta = 2**0.25 / self.width(spec) * jnp.sqrt(state.squared_norms)
        pull = -state.gradients * (1 / jnp.where(beta == 0, 1, beta))
        if self.regularizer == "entropy":
            return jax.nn.softmax(pull), state
        return spec.domain.project(spec.domain.center + pull), state

    def update(self, spec: Spec, state: Sums, feedback: Any) -> Sums:
        g = feedback.gradient
        squared_norm = jnp.max(g * g) if self.regularizer == "entropy" else g @ g
        return Sums(state.gradients + g, state.squared_norms + squared_norm)

    def bound(self, spec: Spec, state: Sums, round: Array, suboptimality: Array) -> Array:
        return 2**1.25 * self.width(spec) * jnp.sqrt(state.squared_norms) + suboptimality

    def check_spec(self, spec: Spec) -> None:
        if self.regularizer == "entropy":
            require_simplex("FTRL with the entropy", spec)
        require_domain(self, spec, "project")

    def float32_suffices(self, spec: Spec) -> bool:
        return tested_in_float32(spec)
