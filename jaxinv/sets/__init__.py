"""Geometry. Every set has `dim` and `argmax(c)`; a convex one can also be a learner's domain."""

from jaxinv.sets.ball import Ball
from jaxinv.sets.box import Box
from jaxinv.sets.callback import Callback
from jaxinv.sets.convex import Convex
from jaxinv.sets.finite import Finite, Segment
from jaxinv.sets.knapsack import Knapsack
from jaxinv.sets.mapped import Mapped
from jaxinv.sets.paths import Paths
from jaxinv.sets.polytope import Polytope
from jaxinv.sets.program import Program
from jaxinv.sets.simplex import Simplex
from jaxinv.sets.top_k import TopK

__all__ = [
    "Ball",
    "Box",
    "Callback",
    "Convex",
    "Finite",
    "Knapsack",
    "Mapped",
    "Paths",
    "Polytope",
    "Program",
    "Segment",
    "Simplex",
    "TopK",
]
