"""Online algorithms, one to a file."""

from jaxinv.learners.inverse.arc import Arc
from jaxinv.learners.inverse.corectron import CoRectron
from jaxinv.learners.inverse.ellipsoidal_cones import EllipsoidalCones
from jaxinv.learners.inverse.gaussian_cut import GaussianCut
from jaxinv.learners.inverse.metagrad import MetaGrad
from jaxinv.learners.inverse.online_logit import OnlineLogit
from jaxinv.learners.inverse.ons import ONS
from jaxinv.learners.inverse.projected_cones import ProjectedCones
from jaxinv.learners.inverse.revocable_metric import RevocableMetric
from jaxinv.learners.inverse.variable_metric import VariableMetric
from jaxinv.learners.linear.ftrl import FTRL
from jaxinv.learners.linear.mwu import MWU
from jaxinv.learners.linear.ogd import OGD

__all__ = [
    "FTRL",
    "MWU",
    "OGD",
    "ONS",
    "Arc",
    "CoRectron",
    "EllipsoidalCones",
    "GaussianCut",
    "MetaGrad",
    "OnlineLogit",
    "ProjectedCones",
    "RevocableMetric",
    "VariableMetric",
]
