"""Reading study files."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxinv.checks import InputError, require, require_known
from jaxinv.study.case import Case, check_label, check_results_fit, make_case
from jaxinv.study.catalog import build, whole

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "built_in").glob("*.toml"))}
MAX_FILE_BYTES = 2**26

_RUN_KEYS = ("rounds", "trials", "seed", "record", "keep", "dtype")
_STUDY_KEYS = (*_RUN_KEYS, "description", "problem", "problems", "learners")


class Study(NamedTuple):
    """`single` marks a study of one `[problem]`, whose result file holds a Dataset."""

    name: str
    description: str
    cases: dict[str, Case]
    single: bool


def read_study(study: str | os.PathLike[str]) -> Study:
    """Read and check a TOML file, or a built-in study given by name."""
    path = BUILT_IN[study] if isinstance(study, str) and study in BUILT_IN else Path(study)
    if not path.is_file():
        require(not path.is_dir(), f"{path} is a folder, not a study file.")
        require(path.name == path.stem == str(study), f"There is no study file {path}.")
        require_known(str(study), BUILT_IN, "study")
    table = read_toml(path)
    for key in table:
        require_known(key, _STUDY_KEYS, "study key")
    single = "problem" in table
    require(
        single != ("problems" in table),
        "A study needs either one [problem] table or some [problems.LABEL] tables.",
    )
    learners = {}
    for label, entry in _tables(table, "learners").items():
        learners[label] = build("learner", entry, f"learners.{label}")
    shared = {key: whole(table[key]) for key in _RUN_KEYS if key in table}
    if single:
        case = _case(table["problem"], "problem", learners, shared)
        cases = {type(case.problem).__name__: case}
    else:
        entries = _tables(table, "problems").items()
        cases = {label: _case(t, f"problems.{label}", learners, shared) for label, t in entries}
    check_results_fit(cases.values())
    return Study(path.stem, str(table.get("description", "")), cases, single)


def read_toml(path: Path) -> dict[str, Any]:
    limit = f"{MAX_FILE_BYTES // 2**20} MiB"
    require(path.stat().st_size <= MAX_FILE_BYTES, f"{path} is over the limit of {limit}.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _tables(study: Mapping[str, Any], key: str) -> dict[str, Any]:
    tables = study.get(key)
    if not (isinstance(tables, dict) and tables and all(type(t) is dict for t in tables.values())):
        raise InputError(f"A study's {key} must be one or more [{key}.LABEL] tables.")
    for label in tables:
        check_label(label, key.removesuffix("s"))
    return tables


def _case(table: Any, where: str, learners: dict[str, Any], shared: dict[str, Any]) -> Case:
    require(isinstance(table, dict), f"{where} must be a table with a kind, not {table!r}.")
    own = dict(table)
    options = shared | {key: whole(own.pop(key)) for key in _RUN_KEYS if key in own}
    labels = own.pop("learners", list(learners))
    require(isinstance(labels, list), f"{where}.learners must be a list of labels.")
    for label in labels:
        require_known(label, learners, f"label in {where}.learners")
    problem = build("problem", own, where, also=(*_RUN_KEYS, "learners"))
    for key in ("rounds", "trials"):
        require(key in options, f"The study needs the key {key!r}, at its top or in {where}.")
    try:
        return make_case(problem, {label: learners[label] for label in labels}, **options)
    except InputError as error:
        raise InputError(f"In {where}: {error}") from None
