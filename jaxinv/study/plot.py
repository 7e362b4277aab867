"""Results as pictures."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jaxinv.checks import require
from jaxinv.study.curves import Curve, Panel, growth_exponent, panels_of

# Okabe and Ito's palette. With the dashes, lines stay apart for colour-blind readers and in grey.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_BOUND: dict[str, Any] = {"linewidth": 0.7, "alpha": 0.7}
_FLOOR: dict[str, Any] = {"color": "0.8", "linewidth": 6, "zorder": 0}


def plot(result: xr.Dataset | xr.DataTree, *, x: str | None = None, ax: Any = None) -> Any:
    """Plot mean regret, with a band of one standard deviation over trials.

    Args:
        x: "t" for regret against the round, or a swept parameter for final regret against that.
            By default the first swept parameter, if there is one. A sweep over `rounds` also shows
            fitted exponents and bounds; one over the agent is drawn against its suboptimality.
        ax: Your own Axes, one for each panel.

    Returns:
        The Axes for a Dataset, and an array of them for a DataTree.
    """
    panels = panels_of(result, x)
    labels = dict.fromkeys(label for panel in panels for label in panel.curves)
    styles: dict[str, Any] = {
        label: {"color": _COLORS[k % len(_COLORS)], "linestyle": _DASHES[k % len(_DASHES)]}
        for k, label in enumerate(labels)
    }
    entries: list[tuple[Any, str]] = [(Line2D([], [], **styles[label]), label) for label in labels]
    entries.append((Patch(color="0.5", alpha=0.25, linewidth=0), "mean ± 1 standard deviation"))
    if any(panel.x_name == "rounds" for panel in panels):
        entries.append((Line2D([], [], color="0.3", **_BOUND), "upper bound"))
    for name in {panel.floor[0] for panel in panels if panel.floor}:
        entries.append((Line2D([], [], **_FLOOR), f"lower bound, {name}"))

    columns = 2 if len(panels) == 1 else 4
    axes = _new_axes(len(panels), math.ceil(len(entries) / columns)) if ax is None else np.ravel(ax)
    require(len(axes) == len(panels), f"ax must hold {len(panels)} Axes, one for each panel.")
    for one, panel in zip(axes, panels, strict=True):
        _draw(one, panel, styles)
    place = {"loc": "outside lower center", "ncols": columns} if ax is None else {}
    owner = axes[0].figure if ax is None else axes[0]
    for text in owner.legend(*zip(*entries, strict=True), frameon=False, **place).get_texts():
        text.set_parse_math(False)
    return axes[0] if isinstance(result, xr.Dataset) else axes


def _new_axes(count: int, legend_rows: int) -> Any:
    columns = math.ceil(math.sqrt(count)) if count != 3 else 3
    rows = math.ceil(count / columns)
    size = max(6, 4.6 * columns), max(3.8, 3.2 * rows) + 0.25 * legend_rows + 0.2
    figure = plt.figure(figsize=size, layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])


def _draw(axes: Any, panel: Panel, styles: dict[str, Any]) -> None:
    swept = panel.x_name != "round"
    curves = {label: curve for label, curve in panel.curves.items() if len(curve.x)}
    for label, curve in curves.items():
        _draw_curve(axes, label, curve, styles[label], swept or len(curve.x) == 1)
        if panel.x_name == "rounds":
            axes.plot(curve.x, curve.bound, color=styles[label]["color"], **_BOUND)
            _note_exponent(axes, curve, styles[label]["color"])
    if panel.floor:
        axes.plot(*panel.floor[1:], **_FLOOR)

    xs = [x for curve in curves.values() for x in curve.x if x == x]
    if not swept or _spans_a_decade(xs):
        axes.set_xscale("log")
    if swept and _spans_a_decade([y for curve in curves.values() for y in curve.center]):
        axes.set_yscale("log")
    for text in axes.get_xticklabels() if any(isinstance(x, str) for x in xs) else ():
        text.set_parse_math(False)
    axes.set_title(panel.title, fontsize="medium", parse_math=False, wrap=True)
    axes.set(xlabel=panel.x_name, ylabel="final regret" if swept else "regret")
    axes.margins(x=0.04 if swept else 0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)


def _draw_curve(axes: Any, label: str, curve: Curve, style: dict[str, Any], marked: bool) -> None:
    band = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
    if curve.x[0] != curve.x[0]:
        axes.axhline(curve.center[0], label=label, **style)
        axes.axhspan(curve.low[0], curve.high[0], **band)
    else:
        axes.plot(curve.x, curve.center, label=label, marker="o" * marked, markersize=3, **style)
        axes.fill_between(curve.x, curve.low, curve.high, **band)


def _note_exponent(axes: Any, curve: Curve, color: str) -> None:
    exponent = growth_exponent(curve)
    if np.isfinite(exponent):
        end = curve.x[-1], curve.center[-1]
        text = f"$T^{{{exponent:.2f}}}$"
        axes.annotate(text, end, (5, 0), textcoords="offset points", color=color, va="center")


def _spans_a_decade(values: list[Any]) -> bool:
    positive = bool(values) and all(not isinstance(value, str) and value > 0 for value in values)
    return positive and max(values) >= 10 * min(values)
