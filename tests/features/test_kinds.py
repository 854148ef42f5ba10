import contextlib
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym.features import Encoder, TableError, read_table, to_numbers
from cbgym.features.tables.dates import to_dates


def column(cells):
    return read_table(pd.DataFrame({"x": cells, "other": 0}, range(2, len(cells) + 2)))["x"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3,5", "4"], [3.5, 4]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["1 234,5", "1\u202f000", "2'000"], [1234.5, 1000, 2000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["−1", "(2)", "3-", "+4", "５", "1E+3", " .5 "], [-1, -2, -3, 4, 5, 1000, 0.5]),
        (["$1.50", "-$2", "($3)"], [1.5, -2, -3]),
        (["R$ 5,50", "R$ 6"], [5.5, 6]),
        (["CHF 1'200", "CHF 3.50"], [1200, 3.5]),
        (["12 kg", "3.5kg", "4"], [12, 3.5, 4]),
        (["50%", "2.5 %", "0.1"], [0.5, 0.025, 0.1]),
        (["TRUE", "no", "Yes", "?"], [1, 0, 1, np.nan]),
        (["1", "?", "N/A", "", None, "-"], [1] + [np.nan] * 5),
        ([1, "2", 3.5], [1, 2, 3.5]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    np.testing.assert_array_equal(column(cells), values)
    np.testing.assert_array_equal(to_numbers(pd.Series(cells)), values)


MANY = [f"{i}.5" for i in range(2000)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "#DIV/0!", "#DIV/0!", "1"], "row 3, column 'x': '#DIV/0!' is not a number"),
        (["1.5", "2.5", "3,5"], "row 4, column 'x': '3,5' is not a number"),
        (["1", "2", "3", "l"], "row 5.*'l' is not a number"),
        (["5 kg", "6 kg", "300 g"], "row 4.*'300 g' is not a number"),
        (["1,234", "999"], "row 2.*decimal comma or a thousands comma"),
        ([f"ca. {cell} square metres" for cell in MANY], "row 2.*is not a number"),
        ([*MANY, "oops"], "row 2002.*'oops'"),
        (["unknown"] * 5000 + MANY[:30], "row 2.*'unknown'"),
        (["01/02/2024", "03/04/2024"], "row 2.*the day or the month first"),
        (["13/02/2024", "02/13/2024"], "row 3.*month first, and other rows the day"),
        (["2024-01-01", "2024-02-30"], "row 3.*not a date"),
        (["2024-01-01", "2024-01-02", "soon"], "row 4.*not a date"),
    ],
)
def test_numbers_and_dates_never_silently_become_categories(cells, message):
    with pytest.raises(TableError, match=message):
        column(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3", "more"] * 2,
        ["1st", "2nd", "3rd"] * 2,
        ["18-25", "26-40", "41+"] * 2,
        ["1.2.10", "1.3.0"],
        ["yes", "no", "maybe"],
        ["NA", "None", "FR"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"],
        [str(113800 + i) for i in range(100)] + [f"PC {17590 + i}" for i in range(30)],
    ],
    ids=lambda cells: cells[-1],
)
def test_scales_and_codes_are_categories(cells):
    assert column(cells).dtype == "category"
    assert column(cells).tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-31 17:00", "2024-02-01"],
        ["2024/3/31 17:00:00", "2024/2/1"],
        ["31/03/2024 17:00", "01/02/2024"],
        ["31/03/24 17:00", "01/02/24"],
        ["3/31/2024 5:00 PM", "2/1/2024"],
        ["31.03.2024 17:00", "1.2.2024"],
        ["31 March 2024 17:00", "Feb 1, 2024"],
        ["2024-03-31T19:00:00+02:00", "2024-02-01T00:00:00Z"],
    ],
)
def test_dates_as_people_write_them(cells):
    dates = column([*cells, "n/a"]).dt.strftime("%Y-%m-%d %H").fillna("")
    assert dates.tolist() == ["2024-03-31 17", "2024-02-01 00", ""]


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=4),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}", "{} kg"]),
)
def test_written_amounts_are_read_back(cents, marks, form):
    marked = str.maketrans(",.", marks)
    cells = [form.format(f"{cent / 100:,.2f}".translate(marked)) for cent in cents]
    assert column(cells).tolist() == [cent / 100 for cent in cents]


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), max_size=3),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"]),
)
def test_written_dates_are_read_back(moments, form):
    moments = [datetime(2024, 3, 31), *moments]  # the first shows which number is the day
    dates = column([f"{moment:{form} %H:%M}" for moment in moments])
    assert [f"{date:%F %R}" for date in dates] == [f"{moment:%F %R}" for moment in moments]


PIECES = [*"019.,-+/:()%$ eT²٣−\0", "2024", "31", "12", "1e999", "Mar", "pm", "inf", "9" * 30]
STARTS = ["", "", "2024-03-31 1", "31/12/", "0000-01-01", "31 Mar "]
CELLS = st.tuples(
    st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
)


@settings(max_examples=100)
@given(st.lists(CELLS.map("".join), min_size=1, max_size=4))
def test_any_text_gives_a_value_for_each_cell_or_a_table_error(cells):
    for reader in (to_numbers, to_dates, column):
        with contextlib.suppress(TableError):
            assert len(reader(cells if reader is column else pd.Series(cells))) == len(cells)


@pytest.mark.parametrize("name", ["Date", "order_date", "createdAt", "Time", "to_date", "Added"])
@pytest.mark.parametrize("cells", [["45382,75", "", "45292"], [45382.75, None, 45292.0]])
def test_a_spreadsheets_serial_dates_are_dates(name, cells):
    written = read_table(pd.DataFrame({name: ["2024-03-31 18:00", "", "2024-01-01"], "x": 1}))
    assert read_table(pd.DataFrame({name: cells, "x": 1})).equals(written)
    encoder = Encoder.fit(written)
    assert encoder.transform({name: cells[0]}).tolist() == encoder.transform(written)[0].tolist()


def test_other_numbers_are_not_taken_for_dates():
    table = {"salary": [45382, 45292], "release_date": [1995, 2004], "time": [45382, 20_000]}
    table |= {"revenue_to_date": [4000, 45292], "daysSinceHireDate": [3100, 7000]}
    assert read_table(pd.DataFrame(table)).to_dict("list") == table


def test_an_encoder_that_took_serial_dates_for_numbers_reads_them_as_before():
    saved = {"kind": "Number", "column": "date", "mean": 45000.0, "scale": 100.0, "gaps": False}
    encoder = Encoder.from_json({"version": 1, "columns": [saved]})
    assert encoder.transform(read_table(pd.DataFrame({"date": [45050.0]}))).tolist() == [[0.5]]
