"""What is drawn each round, and how a decision is judged."""

from jaxinv.problems.adversary import Adversary
from jaxinv.problems.combinatorial import Knapsacks, Recommendations, Routes
from jaxinv.problems.custom import Inverse
from jaxinv.problems.geometric import Boxes, FiniteSets, Segments, Zonotopes
from jaxinv.problems.linear_game import Bandit, FullInformation
from jaxinv.problems.lower_bound import CoordinateSegments

__all__ = [
    "Adversary",
    "Bandit",
    "Boxes",
    "CoordinateSegments",
    "FiniteSets",
    "FullInformation",
    "Inverse",
    "Knapsacks",
    "Recommendations",
    "Routes",
    "Segments",
    "Zonotopes",
]
