"""Geometry. Every set has `dim` and `argmax(c)`; a convex one can also be a learner's domain."""

from jaxinv.sets.ball import Ball
from jaxinv.sets.box import Box
from jaxinv.sets.finite import Finite, Segment
from jaxinv.sets.simplex import Simplex

__all__ = ["Ball", "Box", "Finite", "Segment", "Simplex"]
