"""Sweeps over the parameters of learners and problems."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from jaxinv.checks import require, require_known
from jaxinv.components import is_component, parameters
from jaxinv.study.describe import describe, title

T = TypeVar("T")

MAX_SETTINGS = 10_000


class Label(str):
    """A label that remembers its sweep, also when its mapping is merged into another."""

    family: str
    swept: dict[str, Any]


def sweep(component: T, **grid: Iterable[Any]) -> dict[str, T]:
    """Return a learner or a problem for each combination of the values, under its label.

    In results, the values become coordinates. A dotted name, such as `**{"agent.scale": [...]}`,
    reaches into a component's own components.

    >>> import jaxinv as ji
    >>> sweep(ji.learners.OGD(), step=[0.01, 0.04])
    {'OGD(step=0.01)': OGD(step=0.01), 'OGD(step=0.04)': OGD(step=0.04)}
    """
    require(is_component(component), "sweep needs a learner or a problem, such as OGD().")
    swept = {}
    for label, setting in settings(type(component).__name__, grid).items():
        swept[label] = component
        for name, value in setting.items():
            swept[label] = _replace(swept[label], name, value)
    return swept


def settings(family: str, grid: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Label each combination of a grid's values."""
    require(grid, f"The sweep of {family} needs a parameter and its values.")
    columns = {}
    for name, values in grid.items():
        listed = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        require(listed, f"The sweep of {family} needs a list of values for {name}, not {values!r}.")
        columns[name] = values.tolist() if hasattr(values, "tolist") else list(values)
        require(columns[name], f"The sweep of {family} has no values for {name}.")
    count = math.prod(map(len, columns.values()))
    require(
        count <= MAX_SETTINGS, f"A sweep is limited to {MAX_SETTINGS:,} settings, not {count:,}."
    )

    labelled: dict[str, dict[str, Any]] = {}
    shown = [_shown(column, name) for name, column in columns.items()]
    for texts, values in zip(
        *(itertools.product(*c) for c in (shown, columns.values())), strict=True
    ):
        label = Label(f"{family}({', '.join(texts)})")
        setting = dict(zip(columns, values, strict=True))
        label.family, label.swept = family, {name: _plain(v) for name, v in setting.items()}
        labelled[label] = setting
    return labelled


def _shown(values: list[Any], name: str) -> list[str]:
    """Show numbers to six digits, unless it takes more to tell them apart."""
    plain = list(map(_plain, values))
    texts = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in plain]
    texts = texts if len(set(texts)) == len(texts) else list(map(str, plain))
    require(len(set(texts)) == len(texts), f"The sweep over {name} repeats a value.")
    return [f"{name}={text}" for text in texts]


def _plain(value: Any) -> Any:
    """Return a number, or else text."""
    value = title(value) if is_component(value) else describe(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else str(value)


def _replace(component: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    known = parameters(type(component)) if is_component(component) else ()
    require_known(name, known, f"{type(component).__name__} parameter")
    value = _replace(getattr(component, name), rest, value) if rest else value
    return dataclasses.replace(component, **{name: value})


def coordinates(labels: Iterable[str]) -> dict[str, np.ndarray]:
    """Return each swept parameter's value for each label: NaN or "" where it was not swept."""
    rows = [getattr(label, "swept", {}) for label in labels]
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        if any(isinstance(row.get(name), str) for row in rows):
            columns[name] = np.array([str(row.get(name, "")) for row in rows])
        else:
            columns[name] = np.array([row.get(name, np.nan) for row in rows])
    return columns
