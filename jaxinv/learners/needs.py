"""What learners ask of a problem before they play it."""

from typing import Any

import numpy as np

from jaxinv.checks import require
from jaxinv.protocols import INVERSE, Spec
from jaxinv.sets import Ball, Simplex

FLOAT32_HORIZON = 10**6


def require_domain(learner: Any, spec: Spec, method: str) -> None:
    """Refuse a domain that lacks a method that the learner calls."""
    require(
        hasattr(spec.domain, method),
        f"{type(learner).__name__} cannot play on a {type(spec.domain).__name__}, "
        f"which has no {method}().",
    )


def require_simplex(who: str, spec: Spec) -> None:
    require(
        isinstance(spec.domain, Simplex),
        f"{who} needs a Simplex as its domain, not a {type(spec.domain).__name__}.",
    )


def tested_in_float32(spec: Spec) -> bool:
    """Whether an inverse game is like those on which scripts/precision.py compares precisions."""
    return (
        spec.game == INVERSE
        and spec.rounds <= FLOAT32_HORIZON
        and isinstance(spec.domain, Ball)
        and not np.any(spec.domain.center)
        and all(1e-4 <= scale <= 1e4 for scale in (spec.domain.radius, spec.gradient_bound))
    )
