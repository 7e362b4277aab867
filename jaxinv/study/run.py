"""`run` and `run_study`: whole studies, on all cores."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr
from tqdm.auto import tqdm

from jaxinv.checks import require
from jaxinv.protocols import Learner, Problem
from jaxinv.study.case import Case, check_label, check_results_fit, make_case
from jaxinv.study.definition import read_study
from jaxinv.study.piece import Piece, Position
from jaxinv.study.results import Gatherer, as_tree
from jaxinv.study.schedule import play_all


class TrialError(RuntimeError):
    """Some trials failed. `result` holds all the others, and `failed_at` marks the failures."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def run(
    problem: Problem | Mapping[str, Problem],
    learners: Learner | Mapping[str, Learner],
    *,
    rounds: int,
    trials: int,
    seed: int = 0,
    record: Iterable[int] | None = None,
    keep: Iterable[str] = (),
    dtype: Any = None,
    progress: bool | None = None,
) -> Any:
    """Play independent trials of a problem, in which all learners meet the same rounds.

    Args:
        problem: One problem; or a mapping from labels to problems, as `sweep` returns.
        learners: One learner, or a mapping from labels to learners.
        record: The 1-based rounds to report; by default about 100, the last among them.
        keep: Any of "decision" (at each recorded round), "average" (the mean decision), "truth".
        dtype: "float32" or "float64"; by default float32 only where it is known to match.
        progress: Whether to show a progress bar; by default only on a terminal.

    Returns:
        A Dataset of cumulative variables over `learner`, `trial` and the round `t`. For a mapping
        of problems, a DataTree of them.

    Raises:
        InputError: Before any compiling, if an argument is bad or the study too large.
        TrialError: At the end, if a trial failed.

    >>> import jaxinv as ji
    >>> result = run(ji.problems.Segments(dim=3), ji.learners.ONS(), rounds=100, trials=8)
    >>> dict(result.regret.sizes)
    {'learner': 1, 'trial': 8, 't': 100}
    """
    several = isinstance(problem, Mapping)
    problems = problem if isinstance(problem, Mapping) else {"problem": problem}
    require(problems, "problem must hold at least one problem.")
    for label in problems:
        check_label(label, "problem")
    cases = {
        label: make_case(one, learners, rounds, trials, seed, record, keep, dtype)
        for label, one in problems.items()
    }
    check_results_fit(cases.values())
    return run_cases(cases, tree=several, progress=progress)


def run_study(study: str | os.PathLike[str], *, progress: bool | None = None) -> xr.DataTree:
    """Run a TOML study file, or a built-in study by name. Each case is a child of the tree."""
    return run_cases(read_study(study).cases, tree=True, progress=progress)


def run_cases(cases: Mapping[str, Case], *, tree: bool, progress: bool | None) -> Any:
    """Return a DataTree of the cases or, without `tree`, the one case's Dataset."""
    gatherers = {label: Gatherer(case) for label, case in cases.items()}
    work = [(job, gatherer) for gatherer in gatherers.values() for job in gatherer.case.jobs()]
    total = sum(case.rounds * case.trials * len(case.learners) for case in cases.values())
    hidden = None if progress is None else not progress
    with tqdm(total=total, unit=" rounds", unit_scale=True, disable=hidden, leave=False) as bar:

        def take(k: int, start: Position, piece: Piece) -> None:
            job, gatherer = work[k]
            gatherer.take(job, piece)
            trials = min(job.setup.strategy.tile, gatherer.case.trials - start.first)
            bar.update((piece.position.played - start.played) * trials * len(job.labels))

        play_all([job for job, _ in work], [one.case.trials for _, one in work], take)

    datasets = {label: gatherer.dataset() for label, gatherer in gatherers.items()}
    result = as_tree(datasets) if tree else next(iter(datasets.values()))
    for gatherer in gatherers.values():
        if failure := gatherer.first_failure():
            raise TrialError(failure, result)
    return result
