"""Monte Carlo regret studies of online inverse and bandit linear optimization, in JAX.

Each name is imported at its first use, so `import jaxinv` loads neither xarray nor Matplotlib.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxinv import agents, checks, learners, losses, problems, random, sets
    from jaxinv.checks import InputError, TrialError
    from jaxinv.choices.fitting import fit
    from jaxinv.components import component
    from jaxinv.engine.compiler import compiler_options
    from jaxinv.engine.replay import replay
    from jaxinv.engine.simulate import simulate, trial_keys
    from jaxinv.protocols import Learner, Problem, Spec
    from jaxinv.study.comparison import compare
    from jaxinv.study.files import load, save
    from jaxinv.study.plot import plot, plot_distribution
    from jaxinv.study.run import run, run_study
    from jaxinv.study.summary import summary
    from jaxinv.study.sweeps import sweep
    from jaxinv.training import online_newton_step, suboptimality_loss

__version__ = "0.1.0"

_MODULES = ("agents", "checks", "learners", "losses", "problems", "random", "sets")
_NAMES = {
    "checks": ("InputError", "TrialError"),
    "components": ("component",),
    "engine.compiler": ("compiler_options",),
    "engine.replay": ("replay",),
    "engine.simulate": ("simulate", "trial_keys"),
    "protocols": ("Learner", "Problem", "Spec"),
    "study.files": ("load", "save"),
    "study.plot": ("plot", "plot_distribution"),
    "study.comparison": ("compare",),
    "choices.fitting": ("fit",),
    "training": ("online_newton_step", "suboptimality_loss"),
    "study.run": ("run", "run_study"),
    "study.summary": ("summary",),
    "study.sweeps": ("sweep",),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = [*_MODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"jaxinv.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxinv.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxinv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
