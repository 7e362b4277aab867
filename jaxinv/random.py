"""Random draws from ordinary JAX keys, several times faster on a CPU than `jax.random`'s.

The generator is JAX's own, Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, SC 2011),
written out so that XLA can vectorise it. Values are made in float32 and then cast, so a key gives
the same draw in both precisions.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_KEY_PARITY = np.uint32(0x1BD11BDA)
_SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(6))]
_BELOW_ONE = np.float32(1 - 2**-24)


@jax.jit
def threefry(key: Array, counter: Array) -> tuple[Array, Array]:
    """Hash each uint32 counter to the two words of `jax.random.fold_in(key, counter)`."""
    words = jax.random.key_data(key)
    schedule = words[0], words[1], words[0] ^ words[1] ^ _KEY_PARITY
    left, right = jnp.broadcast_to(schedule[0], counter.shape), counter + schedule[1]
    for step in range(20):
        turn = _ROTATIONS[step % 8]
        left = left + right
        right = ((right << turn) | (right >> (32 - turn))) ^ left
        if step % 4 == 3:
            injection = step // 4 + 1
            left = left + schedule[injection % 3]
            right = right + schedule[(injection + 1) % 3] + injection
        if step % 10 == 9:
            # Two short kernels overlap better in the processor's pipeline than one long one.
            left, right = _store_pair(left, right)
    return left, right


def fold_in(key: Array, data: Array | int) -> Array:
    """Return the same key as `jax.random.fold_in`."""
    words = threefry(key, jnp.asarray(data).astype(np.uint32))
    return jax.random.wrap_key_data(jnp.stack(words, axis=-1), impl="threefry2x32")


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Draw from the open interval (0, 1), on a grid of 2²³ points."""
    first, second = _word_pairs(key, shape)
    bits = first ^ ((first ^ second) & _by_row(0, 2**32 - 1))
    return _finish(((bits >> 9).astype(np.int32).astype(np.float32) + 0.5) * 2.0**-23, shape)


def normal(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Draw standard Gaussians by Box–Muller. None is exactly 0, and none is beyond ±6.7."""
    first, second = _word_pairs(key, shape)
    level = ((first >> 1) | 1).astype(np.int32).astype(np.float32) * 2.0**-31
    radius = jnp.sqrt(-2 * jnp.log(jnp.minimum(level, _BELOW_ONE)))
    radius, phase = _store_pair(radius, second | 1)
    return _finish(radius * _sine(phase + _by_row(0, 2**30)), shape)


def sphere(key: Array, shape: tuple[int, ...]) -> Array:
    """Draw unit vectors along the last axis, uniformly.

    >>> round(float(jnp.linalg.norm(sphere(jax.random.key(0), (5,)))), 5)
    1.0
    """
    z = normal(key, shape)
    return z * lax.optimization_barrier(1 / jnp.sqrt(jnp.sum(z * z, axis=-1, keepdims=True)))


def _word_pairs(key: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    return threefry(key, jnp.arange(-(-math.prod(shape) // 2), dtype=np.uint32)[None])


def _store_pair(first: Array, second: Array) -> tuple[Array, Array]:
    """Compute two 32-bit arrays in one pass.

    An XLA kernel has one output and recomputes what it shares with others, so the output is made
    a complex number. Kernels that read it vectorise fully only if they use both halves.
    """
    halves = (lax.bitcast_convert_type(half, np.float32) for half in (first, second))
    pair = lax.optimization_barrier(lax.complex(*halves))
    return (
        lax.bitcast_convert_type(pair.real, first.dtype),
        lax.bitcast_convert_type(pair.imag, second.dtype),
    )


def _by_row(first: int, second: int) -> Array:
    return lax.optimization_barrier(np.array([[first], [second]], np.uint32))


def _sine(phase: Array) -> Array:
    """Return sin(2π·phase/2³²), folding the phase to within a quarter turn of 0."""
    far_side = (phase + np.uint32(2**30)) >= np.uint32(2**31)
    folded = lax.bitcast_convert_type(
        jnp.where(far_side, np.uint32(2**31) - phase, phase), np.int32
    )
    angle = folded.astype(np.float32) * (math.pi * 2.0**-31)
    series = jnp.full_like(angle, _SINE_SERIES[0])
    for coefficient in _SINE_SERIES[1:]:
        series = series * (angle * angle) + coefficient
    return series * angle


def _finish(rows: Array, shape: tuple[int, ...]) -> Array:
    values = lax.optimization_barrier(rows).reshape(-1)[: math.prod(shape)]
    return values.reshape(shape).astype(jnp.result_type(float))
