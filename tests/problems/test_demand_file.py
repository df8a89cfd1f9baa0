from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.errors import InputError
from rlsuite.problems.inventory.demand_file import DemandFileSettings, read_demand


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("demand") / "sales.csv"

    def write_and_read(text, **settings):
        path.write_text(text)
        return read_demand(path, DemandFileSettings(**settings))

    return write_and_read


@given(
    start=st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    step=st.sampled_from([1, 7]),
    date_format=st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", "%A %B %d %Y", "%Y%m%d", "%Y-%m-%dT00:00:00Z"]
    ),
    separator=st.sampled_from(",;\t"),
    order=st.permutations(range(15)),
)
def test_rows_in_any_order_and_date_format_give_the_series(read_content, start, step, date_format, separator, order):
    rows = [f"{start + timedelta(step * index):{date_format}}{separator}{index}" for index in order]
    calendar, demands = read_content("\n".join([f"Date{separator}Units sold", *rows]))
    assert demands == list(range(15))
    assert calendar.get_label(15) == str(start + timedelta(15 * step))


@given(st.text('date,qty\n0123-/ W"', max_size=40))
def test_any_text_is_read_or_refused_in_one_line(read_content, text):
    try:
        assert min(read_content(f"date,qty\n{text}").demands) >= 0
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "settings", "expected", "next_label"),
    [
        ("period,demand\n2,5\n1,4\n", {}, [4, 5], "period 3"),
        ("month;sales\n2023-12;1,5\n2024-01;2\nTotal;3,5\n", {}, [1.5, 2], "2024-02"),
        ("date,qty\n2024-01-31,1\n2024-02-29,2\n", {}, [1, 2], "2024-03"),
        ("week,qty\n2020-W53,1\n2021-W01,2\n", {}, [1, 2], "2021-01-11"),
        ("day,date,sales,quantity\nMon,2024-01-01,9.5,1\nTue,2024-01-02,19,2\n", {}, [1, 2], "2024-01-03"),
        ("date,qty\n01/02/2024,1\n02/02/2024,2\n", {"date_order": "day_first"}, [1, 2], "2024-02-03"),
        ("date,qty\n01/02/2024,1\n02/02/2024,2\n", {"date_order": "month_first"}, [1, 2], "2024-03"),
        ("period,qty\n1,1\n2,2\n4,3\n", {"fill_missing": True}, [1, 2, 0, 3], "period 5"),
    ],
)
def test_periods_and_quantities_are_read(read_content, text, settings, expected, next_label):
    calendar, demands = read_content(text, **settings)
    assert (demands, calendar.get_label(len(demands))) == (expected, next_label)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,qty\n2024-01-01,1\n2024-01-02,1\n2024-01-04,1", "1 period.* missing.* 2024-01-03 after row 3"),
        ("date,qty\n2024-01-01,1\n2024-01-02,-3", "row 3, column quantity: '-3'"),
        ("date,qty\n2024-01-01,1\n2024-01-02,", "row 3, column quantity: the number is missing"),
        ("date,qty\n01/02/2024,1\n02/02/2024,2", "row 2.*ambiguous: give --date-order"),
        ("date,qty\n2024-01-01,1\n2024-01-01,2", "row 3.*the period of row 2 too"),
        ("date,qty\n2024-02-28,1\n2024-02-30,2", "row 3.*not a valid period"),
        ("date,qty\n20240228,1\n20240230,2", "row 3.*not a valid period"),
        ("date,qty\nsoon,1", "neither a date nor a period number"),
        ("period,qty\n1,1\n2,1\n999999999,1", "the limit is 10,000"),
        ("date,price\n2024-01-01,1", "found no header"),
    ],
)
def test_faulty_file_is_refused_with_its_cause(read_content, text, message):
    with pytest.raises(InputError, match=f"sales.csv: .*{message}"):
        read_content(text)
