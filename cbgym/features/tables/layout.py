"""Finding the table in a file: its header, below any title, and its last row, above any notes."""

import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from cbgym.features.tables.columns import NO_HEADER, name_key
from cbgym.features.tables.messages import TableError, skipped

Grid = Sequence[Sequence[str]]

HEAD_ROWS = 100
MAX_NOTES = 20
SEPARATORS = "\t;,|"
_BLOCK_CELLS = 1 << 18  # the most cells that are held as Python strings at one time
NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


class Header(NamedTuple):
    """The columns' names, the place from 0 of the first row of data, and what lies above."""

    names: list[str]
    start: int
    notes: list[str]


class RawTable(NamedTuple):
    """A table's cells, its decimal mark if that is known, and what was skipped around it."""

    table: pd.DataFrame
    decimal: str | None
    notes: list[str]


def count_filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def has_any_name(row: Sequence[str], names: Collection[str]) -> bool:
    """Whether a row has any of these column names."""
    return bool(names) and not set(map(name_key, names)).isdisjoint(map(name_key, row))


def locate_header(head: Grid, expected: Collection[str], header: bool) -> Header:
    """Where the table starts, given the file's first rows and some names to expect."""
    filled = [count_filled(row) for row in head]
    if not any(filled):
        raise TableError(f"there is no table in the first {HEAD_ROWS} rows")
    usual = statistics.median_high(filter(None, filled))
    wide = [i for i, count in enumerate(filled) if 2 * count >= usual]
    if header:
        first = _find_header(head, filled, wide, expected)
        names = column_names(head[first])
    else:
        width = statistics.mode(len(head[i]) for i in wide)
        first = next(i for i, count in enumerate(filled) if count >= min(2, usual))
        names = [str(number) for number in range(1, width + 1)]
    titles = {number: row for number, row in enumerate(head[:first], 1) if count_filled(row)}
    _refuse_data(titles, len(names))
    return Header(names, first + header, skipped(titles, "above the table"))


def _find_header(head: Grid, filled: list[int], wide: list[int], expected: Collection[str]) -> int:
    """The fullest row with an expected name, or else the first full row."""

    def numbers(i: int) -> list[str]:
        return [cell.strip() for cell in head[i] if NUMBER.fullmatch(cell.strip())]

    def is_numbered(i: int) -> bool:
        return numbers(i) in ([str(n + k) for n in range(len(numbers(i)))] for k in (0, 1))

    if named := [i for i in wide if has_any_name(head[i], expected)]:
        best = max(named, key=filled.__getitem__)
        places = [str(name) for name in expected if re.fullmatch(r"\d\d?\d?", str(name))]
        if has_any_name(head[best], places) and not (len(numbers(best)) > 1 and is_numbered(best)):
            raise TableError(f"row {best + 1} looks like data. {NO_HEADER}")
        return best
    full = filled.index(max(filled))
    # A header is less than full where a column has no name, as the index that pandas writes.
    if full - 1 in wide and (not head[full - 1][0].strip() or numbers(full)):
        return full - 1
    if len(numbers(full)) == filled[full]:
        raise TableError(f"row {full + 1} holds only numbers. {NO_HEADER}")
    return full


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct names, with those that the header lacks made up as pandas does."""
    names = pd.Index([cell.strip() or f"Unnamed: {i}" for i, cell in enumerate(header)])
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise TableError(f"two columns are named {twice!r}; rename one. {NO_HEADER}")
    return list(names)


def from_rows(
    rows: Iterable[Sequence[str]], top: Header, decimal: str | None, separator: str | None = None
) -> RawTable:
    """All of a file's rows as columns of text. With no `separator`, rows may end early."""
    notes: dict[int, Sequence[str]] = {}
    body, width = _body(rows, top, separator, notes), len(top.names)
    schema, blocks = pa.schema(dict.fromkeys(top.names, pa.string())), []
    while block := list(islice(body, _BLOCK_CELLS // width + 1)):
        blocks.append(pa.record_batch(list(zip(*block, strict=True)), schema=schema))
    table = pa.Table.from_batches(blocks, schema).to_pandas(types_mapper=pd.ArrowDtype)
    table.index += top.start + 1
    return RawTable(table, decimal, top.notes + skipped(notes, "notes below the table"))


def _body(
    rows: Iterable[Sequence[str]],
    top: Header,
    separator: str | None,
    notes: dict[int, Sequence[str]],
) -> Iterator[Sequence[str]]:
    """The table's rows. Last rows of one cell each, after an empty row, go to `notes`."""
    width, end = len(top.names), top.start

    def fitted(number: int, row: Sequence[str]) -> Sequence[str]:
        if len(row) == width:
            return row
        if count_filled(row if len(row) < width and separator else row[width:]):
            _refuse_data({number: row}, width)
            hint = f"; quote any cell that holds {separator!r}" * (len(row) > width)
            raise TableError(f"row {number} has {len(row)} cells, and the header {width}{hint}")
        return [*row, *[""] * width][:width]

    for number, row in enumerate(islice(rows, top.start, None), top.start + 1):
        if not any(map(str.strip, row)):
            continue
        is_apart = number > end + 1 > top.start + 1
        if is_apart and count_filled(row) == 1 < width and len(notes) < MAX_NOTES:
            notes[number] = row
            continue
        for between in range(end + 1, number):  # more rows follow, so these were not notes
            yield fitted(between, notes.pop(between, ()))
        yield fitted(end := number, row)
    _refuse_data(notes, width)
    split = {number: re.split(r"[\s;|]+", "".join(row).strip()) for number, row in notes.items()}
    figures = [
        n for n, row in split.items() if 2 * len([*filter(NUMBER.fullmatch, row)]) > len(row) > 1
    ]
    if len(figures) > 1:
        raise TableError(f"row {figures[0]} holds figures, but not in the table's {width} columns")


def _refuse_data(rows: dict[int, Sequence[str]], width: int) -> None:
    """Refuse titles or notes that are really the table's rows, with another separator."""
    for separator in SEPARATORS:
        split = {number: " ".join(row).strip().split(separator) for number, row in rows.items()}
        fits = [number for number, cells in split.items() if len(cells) == width > 1]
        if len(fits) > 1 or (fits and any(map(NUMBER.fullmatch, split[fits[0]]))):
            raise mixed_separators(fits[0], separator)


def mixed_separators(row: int, separator: str) -> TableError:
    return TableError(
        f"row {row} has {separator!r} between its cells, unlike the rest of the table; "
        "use one separator in the whole file"
    )


def decimal_mark(rows: Grid) -> str | None:
    """The decimal mark of these rows, if they show one and only one."""
    cells = [cell.strip() for row in rows[:HEAD_ROWS] for cell in row]
    # Anything but a group of thousands, with any currency or percent sign.
    form = r"[-+$€£ ]*((0|\d{{4,}})?[{0}]\d+|\d+([{1} ]\d{{3}})*[{0}](\d\d?|\d{{4,}}))[ %$€£]*"
    forms = {".": re.compile(form.format(".", ",")), ",": re.compile(form.format(",", "."))}
    marks = [mark for mark, pattern in forms.items() if any(map(pattern.fullmatch, cells))]
    return marks[0] if len(marks) == 1 else None
