"""`rlsuite report`: runs side by side, as one self-contained HTML page and a CSV."""

from collections.abc import Sequence
from pathlib import Path

from rlsuite.core.terminal import show_status
from rlsuite.errors import InputError
from rlsuite.reporting.page.grouping import read_groups
from rlsuite.reporting.page.sections import render_page
from rlsuite.reporting.report_csv import render_trials_csv
from rlsuite.reporting.report_paths import PAGE_START, choose_report_paths, format_csv_tag
from rlsuite.storage.files import write_output


def write_report(run_paths: Sequence[Path], page_path: Path | None = None, trust_code: bool = False) -> None:
    """`trust_code` allows importing code that a run names and this user has not trained with, for its picture."""
    page_path, csv_path = choose_report_paths(page_path)
    with show_status("writing the report"):
        if not (groups := read_groups(run_paths)):
            raise InputError(f"the run in {run_paths[0]} has no trial yet")
        csv_content = render_trials_csv(groups)
        page = PAGE_START + format_csv_tag(csv_content) + render_page(groups, trust_code)
    write_output(page_path, page.encode(errors="replace"))
    write_output(csv_path, csv_content)
    print(f"Wrote {page_path} and {csv_path}")
