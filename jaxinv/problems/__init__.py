"""What is drawn each round, and how a decision is judged."""

from jaxinv.problems.adversary import Adversary
from jaxinv.problems.custom import Inverse
from jaxinv.problems.geometric import Boxes, FiniteSets, Segments

__all__ = ["Adversary", "Boxes", "FiniteSets", "Inverse", "Segments"]
