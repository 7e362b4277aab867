"""The output folder of the command line."""

import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

from jaxinv.checks import InputError, require
from jaxinv.study.definition import Study
from jaxinv.study.files import replacing
from jaxinv.study.plot import plot
from jaxinv.study.summary import as_csv, summary

RESULT, SUMMARY, PLOT = "result.nc", "summary.csv", "regret.png"


def require_no_other_study(folder: Path, study: Study) -> None:
    """Refuse a folder that holds files which this study would replace with different ones."""
    remedy = "choose another --out, or pass --overwrite"
    if not (folder / RESULT).exists():
        for name in (SUMMARY, PLOT):
            require(not (folder / name).exists(), f"{folder / name} is already there; {remedy}.")
        return
    try:
        with xr.open_datatree(folder / RESULT, engine="h5netcdf") as tree:
            stored = [json.loads(node.attrs["configuration"]) for node in tree.leaves]
    except (OSError, ValueError, KeyError):
        raise InputError(f"{folder / RESULT} is not a result that can be read; {remedy}.") from None
    wanted = [case.configuration() for case in study.cases.values()]
    require(stored == wanted, f"{folder} holds the results of a different study; {remedy}.")


def write_report(result: Any, folder: Path) -> str:
    """Write the table and the plot, and return the table as text."""
    table = summary(result)
    with replacing(folder / SUMMARY) as draft:
        draft.write_text(as_csv(table), encoding="utf-8", newline="")
    figure = np.ravel(plot(result))[0].figure
    with replacing(folder / PLOT) as draft:
        figure.savefig(draft, dpi=200)
    plt.close(figure)
    return table.to_string(
        float_format=lambda x: f"{x:.2f}" if abs(x) >= 1 else f"{x:.3g}", na_rep="-"
    )
