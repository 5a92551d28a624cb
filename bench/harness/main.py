"""Runs the benchmarks. docs/benchmarks.md explains the method."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from report import HEADING, Result, write_charts, write_json
from runner import RunFailed, Runner
from table import ROWS, Row

OWN_FLAGS = ("size", "bytes", "pipeline", "longest-delay", "entities", "warm-up-ms", "measure-ms")


def parse_arguments() -> argparse.Namespace:
    names = sorted({row.workload for row in ROWS})
    parser = argparse.ArgumentParser(prog="./run bench", description="With no workload, runs a quick set.")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(names))
    parser.add_argument("--full", action="store_true", help="run every row")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="of the first repeat")
    parser.add_argument("--only", metavar="TEXT", default="", help="only contenders with this in their name")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures of every run")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="write a chart for each row")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    for flag in OWN_FLAGS:
        parser.add_argument(f"--{flag}", dest=flag, type=int, metavar="N", help="instead of the table's")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(names):
        parser.error(f"no workload is called {unknown.pop()}; choose from {', '.join(names)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def choose_rows(arguments: argparse.Namespace) -> list[Row]:
    own = {flag: value for flag in OWN_FLAGS if (value := getattr(arguments, flag)) is not None}
    chosen: dict[str, Row] = {}
    for row in ROWS:
        if row.workload in arguments.workloads if arguments.workloads else arguments.full or row.quick:
            # Rows that the user's sizes have made alike run once, with all their contenders.
            row = replace(row, flags={**row.flags, **own})
            earlier = chosen.setdefault(row.title, row)
            newcomers = [each for each in row.contenders if each not in earlier.contenders]
            chosen[row.title] = replace(earlier, contenders=earlier.contenders + newcomers)
    return list(chosen.values())


def progress(text: str) -> None:
    print(f"\r\033[K{text}" if sys.stderr.isatty() else text, end="" if sys.stderr.isatty() or not text else "\n",
          file=sys.stderr, flush=True)


def measure(row: Row, runner: Runner, arguments: argparse.Namespace) -> Result:
    contenders = [each for each in row.contenders if arguments.only in each.label]
    for missing in (each for each in contenders if not runner.has(each)):
        print(f"{missing.label} was not built, so {row.title} skips it", file=sys.stderr)
    result = Result(row, {})
    for repeat in range(arguments.repeats):
        for contender in filter(runner.has, contenders):  # In turn, so that drift in the machine hits all alike.
            try:
                result.runs.setdefault(contender.label, []).append(runner.run(row, contender, arguments.seed + repeat))
            except (RunFailed, FileNotFoundError) as failure:
                raise RunFailed(f"{row.title}: {contender.label} failed: {failure}") from failure
    return result


def main() -> int:
    arguments = parse_arguments()
    rows = choose_rows(arguments)
    results = []
    print(HEADING, flush=True)
    with tempfile.TemporaryDirectory() as certificates:
        runner = Runner(arguments.programs, Path(certificates))
        for place, row in enumerate(rows, 1):
            progress(f"[{place}/{len(rows)}] {row.title}")
            try:
                results.append(measure(row, runner, arguments))
            except RunFailed as failure:
                print(failure, file=sys.stderr)
                continue
            progress("")
            print(*results[-1].lines(), sep="\n", flush=True)
    if arguments.json:
        write_json(results, arguments.json)
    if arguments.charts:
        write_charts(results, arguments.charts)
    return 0 if len(results) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
