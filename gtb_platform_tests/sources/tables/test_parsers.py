from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.numbers import parse_numbers
from gtb_platform.sources.tables.stamps import parse_stamps
from gtb_platform.sources.tables.table import Table
from gtb_platform.sources.tables.zones import utc_moments


def table(cells, separator=";"):
    return Table(pl.DataFrame({"x": cells}), "t.csv", separator=separator, block="data")


def numbers(cells, separator=";", **options):
    return parse_numbers(table(cells, separator), ["x"], dtype=np.float64, **options)[:, 0]


def moments(cells, order=None):
    return utc_moments(parse_stamps(table(cells), "x", order), "UTC").to_list()


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"])
)
def test_formatted_numbers_read_back(cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    np.testing.assert_array_equal(numbers(cells), np.array(cents) / 100)


def test_signs_and_missing_values():
    cells = ["\u22121,5", "(2)", "3-", "1,5E+2", "n/a", "#DIV/0!", "inf", "-999", "off", None]
    np.testing.assert_array_equal(numbers(cells, missing=["-999", "off"]), [-1.5, -2, -3, 150] + [np.nan] * 6)


def test_three_digits_after_a_mark():
    with pytest.raises(DataError, match=r"row 1: '1,234' may be 1234 or 1\.234\. Set data\.decimal"):
        numbers(["1,234", "2,500"])
    assert numbers(["1,234"], decimal=",")[0] == numbers(["1,234", "0,500"])[0] == 1.234
    assert numbers(["1,234"], ",")[0] == numbers(["1.234"] * 60 + ["987"])[0] == 1234
    assert numbers(["1.234"], "\t")[0] == 1.234


def test_a_column_of_counts_does_not_make_decimals_thousands():
    frame = pl.DataFrame({"x": ["1.234"] * 60, "count": ["12"] * 60})
    assert parse_numbers(Table(frame, "t", separator="\t"), frame.columns, dtype=float)[0, 0] == 1.234


@pytest.mark.parametrize("cell", ["about 3", "2.5", "1,2,3"])
def test_a_stray_cell_is_named(cell):
    with pytest.raises(DataError, match=f"row 3: '{cell}'"):
        numbers(["1,5", "2,5", cell])


FORMATS = [
    *("%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%d/%m/%Y %Hh%M", "%m/%d/%y %I:%M:%S %p"),
    *("%d %b %Y %H:%M", "%A, %B %d, %Y %I:%M %p", "%d-%b-%y %H:%M", "%Y%m%d%H%M", "%Y%m%dT%H%M%SZ"),
    *("%d%b%Y:%H:%M:%S", "%Y-%m-%d %H:%M:%S.000 UTC", "%d.%m.%Y %H:%M - %d.%m.%Y 23:59"),
]


@given(st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2040, 1, 1)), max_size=4))
def test_formatted_stamps_read_back(drawn):
    times = [time.replace(second=0, microsecond=0, tzinfo=UTC) for time in [datetime(2024, 1, 31), *drawn]]
    for pattern in FORMATS:
        assert moments([time.strftime(pattern) for time in times]) == times, pattern


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-01-31T17:30+05:30",
            "2024-01-31 07:00:00-0500",
            "2024-01-31 13:00+01",
            "45322.5",
            "1706702400",
        ),
        *("1706702400000", "2024-01-31 11:59:59.999", "2024-01-31 12 PM"),
    ],
)
def test_other_spellings_of_noon(cell):
    assert moments([cell]) == [datetime(2024, 1, 31, 12, tzinfo=UTC)]


def test_day_or_month_first():
    with pytest.raises(
        DataError, match=r"row 2: '01/02/2024' may be 2024-02-01 or 2024-01-02.*data\.date_order"
    ):
        moments(["01/01/2024", "01/02/2024"])
    assert [moments(["01/02/2024"], order)[0].month for order in ("dmy", "mdy")] == [2, 1]


@pytest.mark.parametrize(
    "cell", ["2024-02-30", "March 2024", "tomorrow", "2024-01-01 25:00", "2024-01-01 10:00 XYZ"]
)
def test_what_is_no_date_is_named(cell):
    with pytest.raises(DataError, match=f"row 2: '{cell}'"):
        moments(["2024-01-01", cell])
