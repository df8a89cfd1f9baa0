"""Compares rlsuite with peer libraries on the same work, one process at a time on one core."""

import argparse
import os
import sys
from pathlib import Path

from benchmark_utils import PROJECT_ROOT
from comparison.processes import RunConfig
from comparison.results import append_record, read_latest_records
from comparison.speed import compare_speed, list_speed_workloads
from comparison.tables import format_tables, write_docs_tables
from comparison.time_to_target import compare_time_to_target, list_target_workloads

TABLES = {"speed": (list_speed_workloads, compare_speed), "target": (list_target_workloads, compare_time_to_target)}


def build_parser() -> argparse.ArgumentParser:
    # scripts/benchmark looks for --no-ray itself, and would miss an abbreviation.
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__, allow_abbrev=False)
    add_argument = parser.add_argument
    add_argument("filters", nargs="*", metavar="TEXT", help="run only the rows whose names contain one of these")
    add_argument("--table", choices=TABLES, help="run only steps per second, or only time to target")
    add_argument("--seeds", type=int, default=3, help="runs of each side (default: %(default)s)")
    add_argument("--seconds", type=float, default=4, help="steady state in each speed run (default: %(default)s)")
    add_argument("--no-ray", action="store_true", help="time our learner without Ray, with the python on PATH")
    add_argument("--no-peers", action="store_true", help="measure only our speed")
    add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda implies --no-peers, and pins no core")
    add_argument(
        "--results",
        type=Path,
        default=PROJECT_ROOT / "runs/benchmark.jsonl",
        metavar="FILE",
        help="the JSON lines file that results are appended to (default: runs/benchmark.jsonl)",
    )
    add_argument("--write-docs", action="store_true", help="run nothing, and write FILE's latest rows into the docs")
    return parser


def main() -> None:
    parser = build_parser()
    arguments = parser.parse_args()
    if arguments.write_docs:
        if not arguments.results.is_file():
            parser.error(f"--write-docs needs the results file {arguments.results}, which does not exist")
        write_docs_tables(read_latest_records(arguments.results))
        return
    if arguments.seeds < 1 or arguments.seconds <= 0:
        parser.error(f"--seeds={arguments.seeds} and --seconds={arguments.seconds:g} must be positive")
    is_cpu = arguments.device == "cpu"
    config = RunConfig(
        seed_count=arguments.seeds,
        seconds=arguments.seconds,
        device=arguments.device,
        core=max(os.sched_getaffinity(0)) if is_cpu else None,
        uses_ray=not arguments.no_ray,
        uses_peers=is_cpu and not arguments.no_peers,
    )
    comparisons = [
        (table, name, compare)
        for table, (list_workloads, compare) in TABLES.items()
        for name in list_workloads(config)
        if arguments.table in (None, table) and any(text in name for text in arguments.filters or [""])
    ]
    if not comparisons:
        parser.error(f"no row matches the filters {arguments.filters} with these options")
    records = []
    for index, (table, name, compare) in enumerate(comparisons, 1):
        print(f"[{index}/{len(comparisons)}] {name}", file=sys.stderr, flush=True)
        records.append({"table": table, "name": name, **config._asdict(), **compare(name, config)})
        append_record(arguments.results, records[-1])
    print(format_tables(records))


if __name__ == "__main__":
    main()
