import csv
import io
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from job_shop_helpers import draw_instance

from rlsuite.errors import InputError
from rlsuite.problems.job_shop.jobs_file import read_jobs

TWO_JOBS = [[{0: 3}, {1: Decimal("2.5")}], [{1: 4}, {0: 1}]]
HEADER = "job,machine,duration\n"


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("jobs") / "shop.csv"

    def write_and_read(text, mark=None):
        path.write_text(text)
        return read_jobs(path, mark)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\n2 2\n0 3 1 2.5\n1 4 0 1\n",
        " +++++\n instance two\n +++++\n 2\t2\r\n\r\n1 3 2 2.5 -1 -1\r\n2 4 1 1 -1 -1\r\n+++++",
        "Nb of jobs, Nb of Machines, Time seed\n2 2 84 39 7 6\nTimes\n3 2.5\n4 1\nMachines\n1 2\n2 1\n",
        "2 2\n3 2.5\n4 1\n\n1 2\n2 1\n",
        HEADER + "a,x,3\nb,y,4\na,y,2.5\nb,x,1\n",
        "\ufeffWeek 3\n\nProcessing time (min);Job ID;MACHINE\n3;a;x\n2,5;a;y\n;;\n4;b;y\n1;b;x\n10,5;Total;",
        "Order\tMachine\tSeq.\tDuration\tDue\na\tx\t9\t3\nb\tx\t20\t1\nb\ty\t10\t4\na\ty\t10\t2.5\n",
        "job,operation,machine,duration\na,1,x,3\nb,2,x,1\nb,1,y,4\na,2,y,2.5\n",
        "job,operation,machine,duration\na,saw,x,3\na,drill,y,2.5\nb,drill,y,4\nb,saw,x,1\n",
    ],
)
def test_every_format_gives_same_shop(read_text, text):
    assert read_text(text).jobs == TWO_JOBS


def test_names_stay_text(read_text):
    instance = read_text('job,machine,duration,due\n007,1,1,5\n7,01,1\n"a, b",1.0,1\n')
    assert (instance.job_names, instance.machine_names) == (["007", "7", "a, b"], ["1", "01", "1.0"])
    assert instance.ignored_columns == ["due"]


def test_alternatives_come_from_equal_steps_or_bars(read_text):
    instance = read_text("job,step,machine,duration\na,1,x,3\na,1,y,5\na,2,y | z,1\n")
    assert instance.jobs == [[{0: 3, 1: 5}, {1: 1, 2: 1}]]


def test_release_may_be_repeated_or_given_once(read_text):
    rows = "a,x,1,5\na,y,1,5\nb,x,1,2.5\nb,y,1,0\nc,x,1,\nc,y,1,3\nd,x,1,\n"
    assert read_text(f"job,machine,duration,release\n{rows}").releases == [5, Decimal("2.5"), 3, 0]


@given(draw_instance(), st.sampled_from(",;\t"), st.randoms())
def test_shuffled_table_gives_same_shop(read_text, instance, separator, rng):
    def describe_jobs(shop):
        jobs = [[{shop.machine_names[m]: time for m, time in op.items()} for op in job] for job in shop.jobs]
        return dict(zip(shop.job_names, zip(jobs, shop.releases, strict=True), strict=True))

    rows = [
        [name, step, machine, duration, release]
        for name, (job, release) in describe_jobs(instance).items()
        for step, operation in enumerate(job)
        for machine, duration in operation.items()
    ]
    rng.shuffle(rows)
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(
        [["job", "step", "machine", "duration", "release"], *rows]
    )
    assert describe_jobs(read_text(text.getvalue())) == describe_jobs(instance)


@given(st.sampled_from(["", HEADER, "2 2\n"]), st.text("012 ,\n-.a|#", max_size=30))
def test_any_text_gives_shop_or_input_error(read_text, prefix, text):
    try:
        instance = read_text(prefix + text)
    except InputError as error:
        assert "shop.csv: " in str(error)
    else:
        assert instance.jobs and all(instance.jobs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "there are no operations"),
        ("job,duration\na,1\n", "row 1 has no machine column"),
        ("weight,value\n1,1\n", "neither a header with job, machine and duration"),
        (HEADER + "a,x\0,1\nb,x,1\n", "row 3, column machine: 'x' differs"),
        (HEADER + "a,x,1\na,y,-2\n", "row 3, column duration: '-2' must not be negative"),
        (HEADER + "a,x,1:30\n", "row 2, column duration: '1:30' is not a number"),
        (HEADER + "a,x\n", "row 2, column duration: the number is missing"),
        (HEADER + "a,x,1\n,y,1\n", "row 3, column job: the name is missing"),
        (HEADER + "a,Lathe,1\nb,lathe,1\n", "row 3, column machine: 'lathe' differs from 'Lathe' in row 2"),
        (HEADER + "a,x,1\nb,y,1\nc,x/y,1\n", "row 4, column machine: 'x/y' looks like a list"),
        (HEADER + "a,x,1\nb,y,1\nTotal,,3\n", "row 4, column duration: '3' is in a row of totals"),
        ("job\tmachine\tduration\na\tx\t1,234\n", "give --decimal"),
        ("job,step,machine,duration\na,1,x,1\na,1,x,2\n", "row 3, column machine: 'x' is already a machine"),
        ("job,step,machine,duration\na,1,x,1\na,,y,2\n", "row 3, column step: the number is missing"),
        ("job,operation,machine,duration\na,cut,x,1\na,cut,y,2\n", "row 3, column operation: .* add a step column"),
        ("job,machine,duration,release\na,x,1,0\na,y,1,4\n", "row 3, column release: '4' differs from 0 in row 2"),
        ("job,machine,duration (min),release (h)\na,x,1,1\n", "must be in the same unit"),
        ("2 2\n0 1 1 1\n", "need 2 rows, but 1 follow"),
        ("1 2\n0 1 1 1\n1 2\n0 1 1 1\n", "row 3 is one too many"),
        ("1 2\n0 1 1\n", "row 2 has 3 numbers"),
        ("1 2\n0 1 2 1\n", "row 2, column 3: '2' must be a machine from 0 to 1"),
        ("1 2\n0 x 1 1\n", "row 2, column 2: 'x' is not a number"),
        ("1 2\nTimes\n1 1\nMachines\n1\n", "row 5 has 1 numbers, but there are 2 machines"),
        ("1 2 1.5\n2 1 1 3 1 2 4\n", "neither"),
        ("999999999 2\n", "row 1, column jobs: .* limit of 20,000"),
        pytest.param("1 1\n" + "0 1 " * 130_000, "limit of 100,000 operations", id="operations"),
    ],
)
def test_bad_file_is_refused_with_location_and_cause(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)
