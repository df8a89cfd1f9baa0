import pytest

from rlsuite.core.number_format import format_number, make_number_formatter


@pytest.mark.parametrize(
    ("value", "text"),
    [(-23690.3, "-23,690"), (1900, "1,900"), (99.996, "100"), (1.23456e-5, "0.00001235"), (-0.0, "0"), (1e30, "1e+30")],
)
def test_format_number(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([46.0, 42.0], ["46", "42"]),
        ([-23690.3, -1900.4], ["-23,690", "-1,900"]),
        ([40.1234, 40.1241, 7.0], ["40.123", "40.124", "7.000"]),
        ([0.1 + 0.2, 0.3], ["0.3", "0.3"]),
        ([0.0], ["0"]),
    ],
)
def test_formatter_has_the_decimals_that_tell_values_apart(values, texts):
    assert list(map(make_number_formatter(values), values)) == texts
