"""Excel workbooks."""

import zipfile
from collections.abc import Collection
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from cbgym.features.tables.columns import name_key
from cbgym.features.tables.layout import (
    HEAD_ROWS,
    Grid,
    RawTable,
    count_filled,
    decimal_mark,
    from_rows,
    has_any_name,
    locate_header,
)
from cbgym.features.tables.messages import TableError, first_few
from cbgym.features.tables.text import cell_text

MAX_BYTES = 2 << 30
MAX_CELLS = 1 << 27


def read_excel(
    path: Path, text: Collection[str], sheet: str | None, header: bool, decimal: str | None
) -> RawTable:
    """The table on the named sheet, or on the one with a column in `text`."""
    import openpyxl  # pandas.read_excel would turn #DIV/0! into a missing cell

    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise TableError(f"it unpacks to over {MAX_BYTES >> 30} GiB; use CSV or Parquet")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        heads = {page.title: _grid(page, HEAD_ROWS) for page in book.worksheets}
        title = _choose_sheet(heads, text, sheet)
        grid = _grid(book[title])
        if any("" in row for row in grid):
            with closing(openpyxl.load_workbook(path, read_only=True)) as formulas:
                _refuse_uncomputed(book[title], formulas[title])
    width = max(map(len, grid), default=0)
    top = locate_header(
        [[*row, *[""] * (width - len(row))] for row in grid[:HEAD_ROWS]], text, header
    )
    found = from_rows(grid, top, decimal or decimal_mark(grid[top.start :]))
    if others := [name for name, head in heads.items() if name != title and any(head)]:
        found.notes.append(f"read the sheet {title}, and not {first_few(others)}")
    return found


def _grid(page: Any, rows: int | None = None) -> Grid:
    page.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    grid, width = [], 1
    for row in page.iter_rows(max_row=rows, values_only=True):
        grid.append(list(map(cell_text, row)))
        if len(grid) * (width := max(width, len(row))) > MAX_CELLS:
            raise TableError(f"a sheet spans over {MAX_CELLS:,} cells; use CSV or Parquet")
    return grid


def _refuse_uncomputed(values: Any, formulas: Any) -> None:
    """Programs that write formulas leave it to a spreadsheet to work out their values."""
    formulas.reset_dimensions()
    for cell, formula in zip(
        chain.from_iterable(values), chain.from_iterable(formulas), strict=True
    ):
        if formula.data_type == "f" and cell.value is None and cell.data_type != "str":
            raise TableError(
                f"cell {cell.coordinate} holds a formula with no stored value; "
                "open the file and save it in Excel or LibreOffice"
            )


def _choose_sheet(heads: dict[str, Grid], text: Collection[str], sheet: str | None) -> str:
    if sheet is not None:
        titles = [title for title in heads if name_key(title) == name_key(sheet)]
    else:
        rows = {
            title: [row for row in head if count_filled(row) > 1] for title, head in heads.items()
        }
        tables = [title for title in heads if len(rows[title]) > 1]
        named = [title for title in tables if any(has_any_name(row, text) for row in rows[title])]
        titles = named or tables or list(heads)[:1]
    if len(titles) != 1:
        raise TableError(f"choose one of the sheets {titles or list(heads)} with sheet=")
    return titles[0]
