"""What learners ask of a problem before they play it."""

from typing import Any

from jaxinv.checks import require
from jaxinv.protocols import Spec

# scripts/precision.py compares the two precisions up to this horizon.
FLOAT32_HORIZON = 10**6


def require_domain(learner: Any, spec: Spec, method: str) -> None:
    """Refuse a domain that lacks a method that the learner calls."""
    require(
        hasattr(spec.domain, method),
        f"{type(learner).__name__} cannot play on a {type(spec.domain).__name__}, "
        f"which has no {method}().",
    )
