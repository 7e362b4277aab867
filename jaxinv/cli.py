"""The command line. Commands import what they need, so that `--help` answers at once."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(argv))
    import matplotlib

    from jaxinv.checks import InputError
    from jaxinv.study.run import TrialError

    matplotlib.use("agg")
    try:
        options.pop("command")(**options)
    except (InputError, TrialError, OSError) as error:
        print(f"jaxinv: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("jaxinv: interrupted.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jaxinv", description="Monte Carlo regret studies of online linear optimization."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run a study, and write its results, table and plot")
    run.set_defaults(command=_run)
    run.add_argument(
        "study",
        nargs="?",
        default="newton",
        help="a TOML file or a built-in study (default: newton)",
    )
    run.add_argument("--out", type=Path, metavar="DIR", help="default: results/STUDY")
    run.add_argument("--overwrite", action="store_true", help="replace a different study's results")

    listing = commands.add_parser("list", help="show the built-in studies, and every kind")
    listing.set_defaults(command=_list)
    return parser


def _run(study: str, out: Path | None, overwrite: bool) -> None:
    from jaxinv.study import folder
    from jaxinv.study.definition import read_study
    from jaxinv.study.files import save
    from jaxinv.study.run import TrialError, run_cases

    read = read_study(study)
    out = out or Path("results", read.name)
    if not overwrite:
        folder.require_no_other_study(out, read)
    out.mkdir(parents=True, exist_ok=True)
    failure = None
    try:
        result = run_cases(read.cases, tree=not read.single, progress=None)
    except TrialError as error:
        result, failure = error.result, error
    save(result, out / folder.RESULT)
    print(folder.write_report(result, out))
    print(f"\nWrote {folder.RESULT}, {folder.SUMMARY} and {folder.PLOT} in {out}")
    if failure:
        raise failure


def _list() -> None:
    from jaxinv.study.catalog import listing
    from jaxinv.study.definition import BUILT_IN, read_toml

    print("Built-in studies:")
    for name, path in BUILT_IN.items():
        print(f"  {name:12} {read_toml(path)['description']}")
    print(f"\n{listing()}")
