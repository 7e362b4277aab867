"""Small dense linear algebra, in forms that vectorise across trials."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

# Up to this size we loop over columns. That vectorises across trials, and a call to LAPACK, even in
# a branch that never runs, stops XLA from compiling the loop around it as one function.
_SMALL = 256


def sherman_morrison(inverse: Array, v: Array, weight: Array | float = 1.0) -> tuple[Array, Array]:
    """Given M = A⁻¹, return M′ = (A + weight·vvᵀ)⁻¹ and M′v.

    >>> sherman_morrison(jnp.eye(2), jnp.array([1.0, 0.0]))[0].tolist()
    [[0.5, 0.0], [0.0, 1.0]]
    """
    h = v @ inverse
    shrink = 1 / (1 + weight * (v @ h))
    # Scaling hhᵀ as a whole keeps M exactly symmetric.
    return inverse - jnp.outer(h, h) * (weight * shrink), h * shrink


def turn_first_axis(axis: Array, x: Array) -> Array:
    """Apply to a vector, or columns, an orthogonal map that takes e₁ to the unit vector `axis`."""
    sign = jnp.where(axis[0] < 0, -1, 1).astype(axis.dtype)
    mirror = axis + jnp.where(jnp.arange(len(axis)) == 0, sign, 0)
    along = mirror @ x * (1 / (1 + jnp.abs(axis[0])))
    return sign * (jnp.outer(mirror, along).reshape(x.shape) - x)


def positive_solver(matrix: Array) -> Callable[[Array], Array]:
    """Factor a positive definite A once, and return the function b ↦ A⁻¹b."""
    size = len(matrix)
    if size > _SMALL:
        factor = lax.linalg.cholesky(matrix, symmetrize_input=False)

        def solve(b: Array) -> Array:
            half = lax.linalg.triangular_solve(factor, b, left_side=True, lower=True)
            return lax.linalg.triangular_solve(
                factor, half, left_side=True, lower=True, transpose_a=True
            )

        return solve

    def sweep(k: Array, swept: Array) -> Array:
        # Gauss–Jordan in its symmetric form, which ends at −A⁻¹.
        pivot = jnp.arange(size) == k
        row = swept[k]
        column = jnp.where(pivot, -1, row)
        rest = jnp.where(pivot[:, None] | pivot[None, :], 0, swept)
        return rest - jnp.outer(column, column) * (1 / row[k])

    negated_inverse = lax.fori_loop(0, size, sweep, matrix)
    return lambda b: -(negated_inverse @ b)
