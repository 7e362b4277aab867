"""What learners ask of a problem before they play it."""

from typing import Any

import numpy as np

from jaxinv.checks import require
from jaxinv.protocols import INVERSE, Spec
from jaxinv.sets import Ball, Simplex
from jaxinv.sets.actions import kind_of

FLOAT32_HORIZON = 10**6


def require_domain(learner: Any, spec: Spec, attribute: str) -> None:
    """Refuse a domain that lacks something that the learner uses."""
    require(
        hasattr(spec.domain, attribute),
        f"{type(learner).__name__} cannot play on a {kind_of(spec.domain)}, "
        f"which has no `{attribute}`.",
    )


def require_kind(who: str, spec: Spec, *kinds: type) -> None:
    names = " or a ".join(kind.__name__ for kind in kinds)
    require(
        type(spec.domain) in kinds,
        f"{who} needs a {names} as its domain, not a {kind_of(spec.domain)}.",
    )


def require_centered(learner: Any, spec: Spec, *kinds: type) -> None:
    who = type(learner).__name__
    require_kind(who, spec, *kinds)
    if not isinstance(spec.domain, Simplex):
        centered = (spec.domain.center == 0).all()
        require(centered, f"{who} needs a {kind_of(spec.domain)} whose centre is the origin.")


def safe_in_float32(spec: Spec, game: str = INVERSE) -> bool:
    """Whether a problem is like those on which scripts/precision.py compares the precisions."""
    return (
        spec.game == game
        and spec.rounds <= FLOAT32_HORIZON
        and isinstance(spec.domain, Ball)
        and not np.any(spec.domain.center)
        and all(1e-4 <= scale <= 1e4 for scale in (spec.domain.radius, spec.gradient_bound))
    )
