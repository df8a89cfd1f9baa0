"""Formats the records of comparisons as Markdown tables. A ratio above 1 is in our favour."""

from collections.abc import Iterator
from statistics import median

from benchmark_utils import PROJECT_ROOT, format_header, format_row, join_formatted

from comparison.speed_workloads import NATIVE_ENV, SAME_ENV
from rlsuite.core.types import Metrics

DOCS_PAGE, TABLE_MARKER = PROJECT_ROOT / "docs/benchmarks.md", "<!-- scripts/benchmark -->"
MISSING = "n/a"
SPEED_TITLES = {SAME_ENV: "Same environment", NATIVE_ENV: "Native environments"}
COST_COLUMNS = ("Process, s", "PSS, GB")
SPEED_COLUMNS = ("Peer", "Ours, steps/s", "Peer, steps/s", "Ratio", "Warm-up, s", "Cold cache, s", *COST_COLUMNS)
TARGET_COLUMNS = ("Time to target", "Peer", "Ours, s", "Peer, s", "Ratio", *COST_COLUMNS)


def get_column(runs: list[Metrics], key: str) -> list[float]:
    return [run[key] for run in runs]


def format_name(record: Metrics, *qualifiers: str) -> str:
    device = ["GPU"] if record["device"] == "cuda" else []
    mode = [] if record["uses_ray"] else ["without Ray"]
    return ", ".join([record["name"], *qualifiers, *device, *mode])


def format_ratio(numerators: list[float], denominators: list[float]) -> str:
    """Format the ratio of the medians, and the range of the ratios by seed."""
    ratios = [numerator / denominator for numerator, denominator in zip(numerators, denominators, strict=True)]
    return f"{median(numerators) / median(denominators):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def format_medians(sides: list[list[Metrics]], key: str, format_spec: str) -> str:
    medians = [median(get_column(runs, key)) for runs in sides]
    return " and ".join(format(value, format_spec) if value else MISSING for value in medians)


def format_costs(sides: list[list[Metrics]]) -> list[str]:
    return [format_medians(sides, "process_seconds", ".0f"), format_medians(sides, "peak_pss", ".2f")]


def build_speed_row(record: Metrics, variant: Metrics, peer: Metrics | None) -> list[str]:
    sides = [variant["runs"], *([peer["runs"]] if peer else [])]
    rates = [get_column(runs, "steps_per_second") for runs in sides]
    # Our run with a cold cache has no Ray, so it supplies only the part after start-up.
    cold_seconds = [median(get_column(variant["runs"], "startup_seconds")) + variant["cold_cache_seconds"]]
    if peer:
        # A peer's first seed fills its cache.
        cold_seconds.append(peer["runs"][0]["warm_up_seconds"])
    return [
        format_name(record, variant["precision"]),
        peer["name"] if peer else MISSING,
        join_formatted(rates[0], ",.0f"),
        *([join_formatted(rates[1], ",.0f"), format_ratio(*rates)] if peer else [MISSING] * 2),
        format_medians(sides, "warm_up_seconds", ".1f"),
        " and ".join(f"{seconds:.1f}" for seconds in cold_seconds),
        *format_costs(sides),
    ]


def generate_speed_rows(records: list[Metrics], env_form: str) -> Iterator[list[str]]:
    for record in records:
        variants = [variant for variant in record["variants"] if variant["env_form"] == env_form]
        for peer in [peer for peer in record["peers"] if env_form in peer["env_forms"]] or [None]:
            yield from (build_speed_row(record, variant, peer) for variant in variants)


def format_time_to_target(run: Metrics) -> str:
    gap = run["target"] - run["score"]
    return f"{run['train_seconds']:.3g}" + (f" (stopped {gap:.3g} short)" if gap > 0 else "")


def build_target_row(record: Metrics) -> list[str]:
    sides = [record["runs"], record["peer"]["runs"]]
    seconds, peer_seconds = (get_column(runs, "train_seconds") for runs in sides)
    has_timed_out, has_peer_timed_out = (any(run["score"] < run["target"] for run in runs) for runs in sides)
    # A side that timed out would have needed longer, so the ratio is a bound, or unknown if both did.
    ratio = ("over " if has_peer_timed_out else "under " if has_timed_out else "") + format_ratio(peer_seconds, seconds)
    return [
        format_name(record),
        record["peer"]["name"],
        *(", ".join(map(format_time_to_target, runs)) for runs in sides),
        MISSING if has_timed_out and has_peer_timed_out else ratio,
        *format_costs(sides),
    ]


def format_tables(records: list[Metrics]) -> str:
    """Return the tables that have a row in `records`."""
    speed_records = [record for record in records if record["table"] == "speed"]
    tables = {
        (title, *SPEED_COLUMNS): list(generate_speed_rows(speed_records, env_form))
        for env_form, title in SPEED_TITLES.items()
    }
    tables[TARGET_COLUMNS] = [build_target_row(record) for record in records if record["table"] == "target"]
    return "\n\n".join(
        "\n".join([*format_header(*columns), *map(format_row, rows)]) for columns, rows in tables.items() if rows
    )


def write_docs_tables(records: list[Metrics]) -> None:
    prefix, _, suffix = DOCS_PAGE.read_text().split(TABLE_MARKER)
    DOCS_PAGE.write_text(TABLE_MARKER.join([prefix, f"\n\n{format_tables(records)}\n\n", suffix]))
