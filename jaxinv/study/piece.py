"""A piece of work: one tile of a job's trials, played for a short while."""

import time
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxinv.components import cast
from jaxinv.engine import tile
from jaxinv.engine.compiler import tuned_jit
from jaxinv.engine.simulate import keys_of
from jaxinv.study.case import Job

# Results do not depend on where a trial pauses, so the clock may set the length of a call.
_SECONDS_A_CALL = 0.25
_STOPS_A_CALL = 128

_start, _advance = tuned_jit(tile.start), tuned_jit(tile.advance)


class Position(NamedTuple):
    """How far the tile from trial `first` on has come. Its next call may play `stride` rounds."""

    first: int
    played: int = 0
    progress: Any = None
    stride: int = tile.BLOCK


class Piece(NamedTuple):
    """Where a tile now stands, and what it gave on the way.

    `recorded` is over setting, trial and the recorded rounds from index `offset` on. `final` is
    over setting and trial, and is filled in by a tile's last piece.
    """

    position: Position
    offset: int
    recorded: dict[str, np.ndarray]
    final: dict[str, np.ndarray]


def play_piece(job: Job, position: Position) -> Piece:
    rounds, played = job.match.spec.rounds, position.played
    end = min(rounds, (played + position.stride) // tile.BLOCK * tile.BLOCK)
    offset = int(np.searchsorted(job.record, played, side="right"))
    due = job.record[offset : offset + _STOPS_A_CALL - 1]
    if len(due) == _STOPS_A_CALL - 1:
        end = min(end, int(due[-1]))
    due = due[due <= end]
    stops = np.full(min(_STOPS_A_CALL, len(job.record) + 1), end)
    stops[: len(due)] = due

    def by_setting(array: Any, axis: int) -> np.ndarray:
        array = np.asarray(array)
        return np.moveaxis(array, axis, 0) if len(job.labels) > 1 else array[None]

    with jax.enable_x64(job.dtype == "float64"):
        keys = keys_of(job.seed, position.first + np.arange(job.setup.strategy.tile))
        fixed = job.setup, job.match, keys
        progress = position.progress or _start(*fixed)[0]
        began = time.perf_counter()
        progress, reports = _advance(*fixed, progress, played, stops, len(due) + 1)
        recorded = {name: by_setting(value, 2)[:, :, : len(due)] for name, value in reports.items()}
        pace = (end - played) / (time.perf_counter() - began)
        final = {}
        if end == rounds:
            final = {name: by_setting(value, 1) for name, value in _final(job, progress).items()}
            if "truth" in job.setup.keep:
                final["truth"] = np.asarray(_start(*fixed)[1])[None]
    stride = max(tile.BLOCK, int(min(pace * _SECONDS_A_CALL, 64 * position.stride, rounds * 2)))
    position = Position(position.first, end, progress if end < rounds else None, stride)
    return Piece(position, offset, recorded, final)


def _final(job: Job, progress: tile.Progress) -> dict[str, Any]:
    players, settings = progress.players, cast(job.match.settings)
    kind = type(settings.learners)
    final = {"failed_at": players.failed_at, "failure": np.zeros(players.failed_at.shape, int)}
    if hasattr(kind, "failure") and np.asarray(players.failed_at).any():
        final["failure"] = jax.vmap(lambda state: settings.map(kind.failure, state))(players.state)
    if "average" in job.setup.keep:
        final["average"] = tile.mean_decision(players, job.match.spec.rounds)
    return final
