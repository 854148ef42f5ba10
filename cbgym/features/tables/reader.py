"""`read_table`: from a file or a DataFrame to columns of numbers, dates and categories."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cbgym.base.arguments import choice, flag
from cbgym.features.tables.columns import Columns, find_column, listed, name_key
from cbgym.features.tables.delimited import read_delimited
from cbgym.features.tables.excel import read_excel
from cbgym.features.tables.kinds import interpret
from cbgym.features.tables.layout import RawTable, column_names
from cbgym.features.tables.messages import TableError, left_out
from cbgym.features.tables.text import categorical, distinct
from cbgym.features.tables.trimming import trim
from cbgym.features.tables.unpacking import check_cells, reading

Source = str | os.PathLike[str] | pd.DataFrame


def read_table(
    source: Source,
    *,
    text: Columns = (),
    keep: Columns | None = None,
    drop: Columns = (),
    sheet: str | None = None,
    header: bool = True,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or Excel file, or tidy a copy of a DataFrame.

    The index holds each row's number as a spreadsheet shows it, for use in errors. A DataFrame
    keeps its index, and the rows of a Parquet file count from 0. `attrs["notes"]` lists the rows
    and columns that were skipped. An index with a name becomes a column.

    Args:
        source: A path or a DataFrame.
        text: Columns to keep as categories of exact text, so that `NA`, `01` and `1` stay three
            values. They also help to find the header. Names that are absent are ignored.
        keep: If given, only these columns and those in `text` are read. Absent ones are ignored.
        drop: Columns to leave out.
        sheet: The sheet to read, where a workbook has several tables.
        header: Whether the file has a row of names. If not, its columns are numbered from 1.
        decimal: The decimal mark, `"."` or `","`, where the file does not show it.

    >>> read_table(pd.DataFrame({"price": ["3,5", "n/a"], "arm": ["01", "NA"]}), text="ARM")
       price arm
    0    3.5  01
    1    NaN  NA
    """
    text, header = listed(text), flag("header", header)
    decimal = None if decimal is None else choice("decimal mark", decimal, ".,")
    if isinstance(source, pd.DataFrame):
        found = RawTable(_named(source, header), decimal, [])
    else:
        with reading(path := Path(source).expanduser()):
            found = _read_file(path, text, sheet, header, decimal)
    table, trimmed = trim(found.table)
    if table.empty:
        raise TableError("the table has no rows below its header")

    exact, dropped = set(map(name_key, text)), {find_column(table, name) for name in listed(drop)}
    wanted = set(map(name_key, table.columns if keep is None else listed(keep))) | exact
    names = [name for name in table.columns if name_key(name) in wanted and name not in dropped]

    def read(column: pd.Series) -> pd.Series:
        if name_key(column.name) in exact:
            return categorical(column, *distinct(column))
        return interpret(column, found.decimal)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow does the work, without the GIL
        columns = dict(zip(names, pool.map(read, [table[name] for name in names]), strict=True))
    tidy = pd.DataFrame(columns, table.index, copy=False)
    unasked = left_out((name for name in table.columns if name not in columns), "not asked for")
    tidy.attrs["notes"] = found.notes + trimmed + unasked
    return tidy


def read_parquet(path: Path) -> pd.DataFrame:
    """A Parquet file, unless its cells are too many to unpack."""
    if path.is_file():  # or else it is a folder of parts
        about = pyarrow.parquet.read_metadata(path)
        check_cells(about.num_rows * about.num_columns)
    return pd.read_parquet(path)


def _named(table: pd.DataFrame, header: bool) -> pd.DataFrame:
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    if levels:
        table = table.reset_index(levels).set_axis(
            table.index.set_names([None] * table.index.nlevels)
        )
    names = table.columns if header else range(1, table.shape[1] + 1)
    return table.set_axis(column_names(list(map(str, names))), axis="columns")


def _read_file(
    path: Path, text: list[str], sheet: str | None, header: bool, decimal: str | None
) -> RawTable:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return read_excel(path, text, sheet, header, decimal)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise TableError("save it as .xlsx or .csv")
    if sheet is not None:
        raise TableError("it is not a workbook, so it has no sheet to choose")
    if suffix in (".parquet", ".pq"):
        return RawTable(_named(read_parquet(path), header), decimal, [])
    return read_delimited(path, text, header, decimal)
