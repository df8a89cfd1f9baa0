import csv
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.errors import InputError
from rlsuite.problems.knapsack.items_file import read_items

PUBLIC_INSTANCES = Path(__file__).parents[3] / "shared" / "knapsack-instances"


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("items") / "items.csv"

    def read_content(content, capacity=Decimal(10), **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_items(path, capacity, **options)

    return read_content


@pytest.mark.parametrize(
    "text",
    [
        "name,weight,value\na,0.5,1200\nb,2,0\n",
        "\ufeffValue;NAME;Weight (kg)\r\n1200;a;0,5\r\n;;\r\n0;b;2\r\n",
        "My weight, value and more\n\nname\tweight\tvalue\tnote\na\t.5\t1.2e3\tx\nb\t2\t0\n",
        'sep=,\nItem, Weights, Values,\na, "0.5", "$1,200.00",\nb, 2, 0,\nTotal, 2.5, 1200,\n',
        "name;weight;value\ra;0,5;1.200\rname;weight;value\rb;2;0",
        "name  weight  value\na  0.5  1200\nb  2  0\n",
    ],
)
def test_spreadsheet_exports_parse_to_same_instance(read_content, text):
    instance = read_content(text)
    assert (instance.names, instance.weights, instance.values) == (["a", "b"], [Decimal("0.5"), 2], [1200, 0])
    assert instance.variant == "binary"


@pytest.mark.parametrize("text", ["2 7\n3 1\n4 2\n", "\n2\n7\n\n3 1\n4 2\n", "2 7\r\n3\t1\r\n4 2\r\n0 1\r\n"])
def test_benchmark_layout_lists_values_first(read_content, text):
    instance = read_content(text, None)
    assert (instance.capacity, instance.values, instance.weights) == (7, [3, 4], [1, 2])


def test_limit_column_implies_bounded_variant(read_content):
    text = "weight,value,limit\n1,1,3\n"
    assert (read_content(text).variant, read_content(text).limits) == ("bounded", [3])
    assert read_content(text, variant="binary").limits is None


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("weight,value\n1,2\n\n,3\n", {}, "row 4, column weight: the number is missing"),
        ("weight,value\n1\n", {}, "row 2, column value: the number is missing"),
        ("weight,value\n1,-2\n", {}, "row 2, column value: '-2' must not be negative"),
        ("weight,value\nNaN,2\n", {}, "row 2, column weight: 'NaN' must be finite"),
        ("weight,value\n1,1e999\n", {}, "row 2, column value: '1e999' must be 0 or between"),
        ("weight,value\n1,two\n", {}, "row 2, column value: 'two' is not a number"),
        ("weight,value\n1,5,2\n", {}, "row 2 has more cells"),
        ("weight,value,limit\n1,5,1.5\n", {}, "row 2, column limit: '1.5' must be a whole number"),
        ("weight;value\n1.234;5\n", {}, "row 2, column weight: '1.234' could be a decimal or thousands"),
        ('weight,value\n"1,234",5\n', {}, "could be a decimal or thousands"),
        ("weight;value\n1.5;5\n2,5;5\n", {}, "row 3.*another decimal mark"),
        ("weight,value\n1,1\n0,5\n", {"variant": "unbounded"}, "row 3, column weight: '0' is weightless"),
        ("weight,value\n1,1\n", {"variant": "bounded"}, "needs a limit column"),
        ("weight,value\n1,1\n", {"capacity": None}, "give --capacity"),
        ("weight,value,Weight\n1,1,1\n", {}, "more than one weight column"),
        ("name,weight,value\na,1,1\ntotal,5,1\n", {}, "row 3.*not the total"),
        ("name,weight,value\na,1,1\nSubtotal,1,1\nb,1,1\n", {}, "row 3 is called 'Subtotal'"),
        ('name,weight,value\n"a,1,1\nb",2,2\n', {}, "row 2 opens a quote"),
        ('weight,value,name\n1,1,"a\n2,2,b\n', {}, "row 2 opens a quote"),
        ("weight,value,Limit per order\n1,1,3\n", {}, "call it 'limit'"),
        ("mass,price\n1,1\n", {}, "neither a header"),
        ("weight,value\n", {}, "no items"),
        ("", {}, "empty"),
        ("3 10\n1 1\n2 2\n", {}, "need 6 numbers"),
        ("2 10\n1 1\n2 x\n", {}, "row 3, column weight: 'x'"),
        ("999999999999 10\n1 1\n", {}, "more than the limit"),
        ("weight,value\n1,1".encode("utf-16"), {}, "not UTF-8"),
        pytest.param("weight,value\n" + "1,1\n" * 100_001, {}, "more than the limit", id="long"),
    ],
)
def test_invalid_file_raises_one_line_error_with_location(read_content, content, options, message):
    with pytest.raises(InputError, match=message) as exception_info:
        read_content(content, **options)
    assert "\n" not in str(exception_info.value)


def test_quoted_cell_may_span_lines(read_content):
    assert read_content('weight,value,note\n1,2,"dry, cool,\nupright"\n3,4,\n').weights == [1, 3]


@pytest.mark.parametrize(("mark", "weight"), [("point", Decimal("1.234")), ("comma", 1234)])
def test_decimal_flag_resolves_ambiguity(read_content, mark, weight):
    assert read_content("weight;value\n1.234;5\n", mark=mark).weights == [weight]


@given(st.lists(st.tuples(st.floats(1e-20, 1e20), st.floats(1e-20, 1e20)), min_size=1, max_size=6), st.booleans())
def test_floats_keep_every_digit(read_content, items, uses_decimal_comma):
    text = "weight,value\n" + "\n".join(f"{weight!r},{value!r}" for weight, value in items)
    instance = read_content(text.translate(str.maketrans(",.", ";,")) if uses_decimal_comma else text)
    assert [(float(w), float(v)) for w, v in zip(instance.weights, instance.values, strict=True)] == items


@given(st.sampled_from(["", "weight,value\n", "weight;value;limit\n", "2 5\n"]), st.text('0123456789,;.e- \n"\t\0x'))
def test_arbitrary_text_parses_or_raises_input_error(read_content, prefix, suffix):
    try:
        instance = read_content(prefix + suffix)
    except InputError as error:
        assert "items.csv: " in str(error)
    else:
        assert len(instance.weights) == len(instance.values) > 0


def test_field_over_csv_limit_raises_input_error(read_content):
    with pytest.raises(InputError, match="field larger"):
        read_content("name,weight,value\n" + "x" * (csv.field_size_limit() + 1) + ",1,1")


@pytest.mark.skipif(not PUBLIC_INSTANCES.is_dir(), reason="the public instances are not in ../shared")
@pytest.mark.parametrize(("name", "greedy_value"), [("ks_30_0", 90_000), ("strongly_correlated_50.kp", 17_176)])
def test_public_instances_have_known_greedy_value(name, greedy_value):
    instance = read_items(PUBLIC_INSTANCES / name)
    assert instance.compute_value(instance.pack_by_ratio()) == greedy_value
