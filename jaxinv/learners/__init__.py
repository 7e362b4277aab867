"""Online algorithms, one to a file."""

from jaxinv.learners.inverse.ons import ONS
from jaxinv.learners.linear.ogd import OGD

__all__ = ["OGD", "ONS"]
