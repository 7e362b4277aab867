"""Random draws from ordinary JAX keys, several times faster on a CPU than `jax.random`'s.

The generator is JAX's own, Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, SC 2011),
written out so that XLA can vectorise it. A key gives the same draw in both precisions, up to
float32's rounding.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_KEY_PARITY = np.uint32(0x1BD11BDA)
_SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(6))]
_LOG_SERIES = [2 / (2 * k + 1) for k in reversed(range(9))]
_BELOW_ONE = np.float32(1 - 2**-24)
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)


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
            left, right = _store_words(left, right)
    return left, right


def fold_in(key: Array, data: Array | int) -> Array:
    """Return the same key as `jax.random.fold_in`."""
    words = threefry(key, jnp.asarray(data).astype(np.uint32))
    return jax.random.wrap_key_data(jnp.stack(words, axis=-1), impl="threefry2x32")


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Draw from the open interval (0, 1), on a grid of 2²³ points."""
    first, second = _word_pairs(key, shape)
    bits = first ^ ((first ^ second) & _by_row(0, 2**32 - 1))
    return _finish(((bits >> 9).astype(np.int32).astype(float) + 0.5) * 2.0**-23, shape)


def integers(key: Array, count: Array | int, shape: tuple[int, ...] = ()) -> Array:
    """Draw from 0, …, count − 1, with probabilities that are off by at most 2⁻³²."""
    bits, _ = threefry(key, jnp.arange(math.prod(shape), dtype=np.uint32))
    return (bits % jnp.asarray(count).astype(np.uint32)).astype(int).reshape(shape)


def normal(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Draw standard Gaussians by Box–Muller. None is exactly 0, and none is beyond ±6.7."""
    first, second = _word_pairs(key, shape)
    # Both uniforms are float32 numbers, and neither is at an end of its range.
    level = ((first >> 1) | 1).astype(np.int32).astype(np.float32) * 2.0**-31
    quarter_turns = ((lax.bitcast_convert_type(second, np.int32) >> 7) | 1).astype(float) * 2.0**-24
    radius = jnp.sqrt(-2 * _log(jnp.minimum(level, _BELOW_ONE)))
    radius, quarter_turns = _store_pair(jnp.where(second & 1, -radius, radius), quarter_turns)
    cosine = _by_row(0, 1).astype(float)
    return _finish(
        radius * _sine(cosine * (1 - jnp.abs(quarter_turns)) + (1 - cosine) * quarter_turns), shape
    )


def sphere(key: Array, shape: tuple[int, ...]) -> Array:
    """Draw unit vectors along the last axis, uniformly.

    >>> round(float(jnp.linalg.norm(sphere(jax.random.key(0), (5,)))), 5)
    1.0
    """
    z = normal(key, shape)
    return z * lax.optimization_barrier(1 / jnp.sqrt(jnp.einsum("...i,...i->...", z, z)))[..., None]


def _word_pairs(key: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    return threefry(key, jnp.arange(-(-math.prod(shape) // 2), dtype=np.uint32)[None])


def _store_pair(first: Array, second: Array) -> tuple[Array, Array]:
    """Compute two arrays in one pass.

    An XLA kernel has one output and recomputes what it shares with others, so the output is made
    a complex number. Kernels that read it vectorise fully only if they use both halves.
    """
    pair = lax.optimization_barrier(lax.complex(first, second))
    return pair.real, pair.imag


def _store_words(*words: Array) -> list[Array]:
    halves = _store_pair(*(lax.bitcast_convert_type(word, np.float32) for word in words))
    return [lax.bitcast_convert_type(half, np.uint32) for half in halves]


def _by_row(first: int, second: int) -> Array:
    return lax.optimization_barrier(np.array([[first], [second]], np.uint32))


def _sine(quarter_turns: Array) -> Array:
    """Return sin(πx/2) for |x| ≤ 1, to within 6e-8."""
    angle = quarter_turns * (math.pi / 2)
    return _odd_series(_SINE_SERIES, angle)


def _log(x: Array) -> Array:
    """Return ln x in the working precision, for a positive float32 x.

    On JAX 0.10, XLA's float64 logarithm is slow. With x = m·2ᵉ, ln m = 2·artanh((m − 1)/(m + 1)).
    """
    if jnp.result_type(float) == np.float32:
        return jnp.log(x)
    bits = lax.bitcast_convert_type(x, np.int32)
    e = (bits - _ROOT_HALF_BITS) >> 23
    m = lax.bitcast_convert_type(bits - (e << 23), np.float32).astype(float)
    return e.astype(float) * math.log(2) + _odd_series(_LOG_SERIES, (m - 1) / (m + 1))


def _odd_series(coefficients: list[float], x: Array) -> Array:
    series = jnp.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        series = series * (x * x) + coefficient
    return series * x


def _finish(rows: Array, shape: tuple[int, ...]) -> Array:
    values = lax.optimization_barrier(rows).reshape(-1)[: math.prod(shape)]
    return values.reshape(shape)
