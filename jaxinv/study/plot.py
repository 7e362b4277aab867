"""Results as pictures."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jaxinv.checks import require
from jaxinv.study.results import cases_of
from jaxinv.study.summary import sound_trials

# Okabe and Ito's palette. With the dashes, lines stay apart for colour-blind readers and in grey.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


def plot(result: xr.Dataset | xr.DataTree, *, ax: Any = None) -> Any:
    """Plot mean regret against the round, with a band of one standard deviation over trials.

    Returns the Axes for a Dataset, and an array with one for each case for a DataTree. Pass `ax`
    to draw on your own.
    """
    cases = cases_of(result)
    labels = dict.fromkeys(
        str(label) for case in cases.values() for label in case["learner"].values
    )
    styles: dict[str, Any] = {
        label: {"color": _COLORS[k % len(_COLORS)], "linestyle": _DASHES[k % len(_DASHES)]}
        for k, label in enumerate(labels)
    }
    axes = _panels(len(cases)) if ax is None else np.ravel(ax)
    require(len(axes) == len(cases), f"ax must hold {len(cases)} Axes, one for each case.")
    for panel, case in zip(axes, cases.values(), strict=True):
        _draw_curves(panel, case, styles)

    handles: list[Any] = [Line2D([], [], **style) for style in styles.values()]
    handles.append(Patch(color="0.5", alpha=0.25, linewidth=0))
    texts = [*styles, "mean ± 1 standard deviation"]
    if ax is None:
        columns = min(len(texts), 2 if len(cases) == 1 else 4)
        place = {"loc": "outside lower center", "ncols": columns}
        legend = axes[0].figure.legend(handles, texts, frameon=False, **place)
    else:
        legend = axes[0].legend(handles, texts, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return axes[0] if isinstance(result, xr.Dataset) else axes


def _panels(count: int) -> Any:
    columns = math.ceil(math.sqrt(count)) if count != 3 else 3
    rows = math.ceil(count / columns)
    size = max(5.5, 4.2 * columns), 3.1 * rows + 0.7
    figure = plt.figure(figsize=size, layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])


def _draw_curves(panel: Any, case: xr.Dataset, styles: dict[str, dict[str, str]]) -> None:
    t, failed = case["t"].values, 0
    for label in case["learner"].values:
        regret = sound_trials(case, label)["regret"].values
        failed += case.sizes["trial"] - len(regret)
        if len(regret) == 0:
            continue
        style = styles[str(label)]
        mean, spread = regret.mean(0), regret.std(0, ddof=min(1, len(regret) - 1))
        panel.plot(t, mean, label=str(label), marker="o" if len(t) == 1 else None, **style)
        panel.fill_between(t, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
    note = f", {failed:,} failed and left out" if failed else ""
    heading = f"{case.attrs.get('problem', '')}, {case.sizes['trial']:,} trials{note}"
    panel.set_title(heading, fontsize="medium", parse_math=False, wrap=True)
    panel.set(xlabel="round", ylabel="regret", xscale="log")
    panel.margins(x=0)
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25, linewidth=0.5)
