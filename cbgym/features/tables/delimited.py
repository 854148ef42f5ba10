"""CSV files, and other text with a separator between cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cbgym.features.tables.layout import (
    HEAD_ROWS,
    NUMBER,
    SEPARATORS,
    Grid,
    Header,
    RawTable,
    count_filled,
    decimal_mark,
    from_rows,
    has_any_name,
    locate_header,
    mixed_separators,
)
from cbgym.features.tables.messages import TableError
from cbgym.features.tables.numbers import UNKNOWN_MARK
from cbgym.features.tables.text import MISSING
from cbgym.features.tables.unpacking import Content, check_cells

_LAST_ROWS = 20
_DECIMAL_COMMA = re.compile(r"[-+$€£ ]*\d[\d. ]*,\d+(\.0)?[ %$€£]*")  # ".0" if read as a float


def read_delimited(
    path: Path, text: Collection[str], header: bool, decimal: str | None
) -> RawTable:
    """The file's table. Columns named in `text` are not parsed as numbers."""
    content = Content(path)
    heads = {separator: _head(content, separator) for separator in SEPARATORS + " "}
    separator = _choose_separator(heads, text if header else ())
    top = locate_header(heads[separator], text, header)
    check_cells(content.n_lines * len(top.names))
    decimal = decimal or decimal_mark(heads[separator][top.start :])
    table = _parse_regular(content, separator, heads[separator], top, text, decimal)
    if decimal is None and separator in ";\t":  # the separators of places with a decimal comma
        decimal = UNKNOWN_MARK
    if table is not None:
        found = RawTable(table, decimal, top.notes)
    else:
        found = from_rows(_strict_rows(content, separator), top, decimal, separator)
    if separator == "," and len(top.names) > 1:
        _refuse_decimal_commas(found.table)
    return found


def _refuse_decimal_commas(table: pd.DataFrame) -> None:
    """Refuse last rows such as `B;1,5`, whose decimal commas split them into the right cells."""

    def has_other_separator(row: tuple[object, ...], separator: str) -> bool:
        cells = ",".join(map(str, row)).split(separator)
        return len(cells) == len(row) == 1 + sum(bool(_DECIMAL_COMMA.fullmatch(c)) for c in cells)

    first, last = (
        list(end.itertuples(index=False, name=None)) for end in (table[:1], table[-_LAST_ROWS:])
    )
    for separator in SEPARATORS:
        at_start, at_end = (
            any(has_other_separator(row, separator) for row in rows) for rows in (first, last)
        )
        if at_end and not at_start:
            numbered = table.itertuples(name=None)
            raise mixed_separators(
                next(row[0] for row in numbered if has_other_separator(row[1:], separator)),
                separator,
            )


def _rows(content: Content, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    lines = content.lines(newline="")
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _head(content: Content, separator: str) -> Grid:
    head: list[list[str]] = []
    with suppress(csv.Error):  # under the wrong separator, a wide row is one overlong cell
        head.extend(islice(_rows(content, separator), HEAD_ROWS))
    return head


def _choose_separator(heads: dict[str, Grid], expected: Collection[str]) -> str:
    """The separator that fits best. Cells often hold spaces, so a space needs more evidence."""
    fits = {separator: _fit(head, expected) for separator, head in heads.items()}
    best = max(SEPARATORS, key=fits.__getitem__)
    if fits[best][0] or fits[" "][1] <= 0.5:
        return best
    rows = list(filter(None, heads[" "]))
    only_numbers = all(NUMBER.fullmatch(cell) for row in rows for cell in row)
    only_spaces = fits[best][1] < 0.5 and len(rows[0]) > 1
    return " " if fits[" "][0] or only_numbers or only_spaces else best


def _fit(head: Grid, expected: Collection[str]) -> tuple[bool, float]:
    """Whether a separator shows an expected name, and the share of rows that it splits alike."""
    split = [row for row in head if len(row) > 1]
    alike = max(Counter(map(len, split)).values(), default=0)
    return any(has_any_name(row, expected) for row in split), alike / max(1, sum(map(bool, head)))


def _parse_regular(
    content: Content,
    separator: str,
    head: Grid,
    top: Header,
    text: Collection[str],
    decimal: str | None,
) -> pd.DataFrame | None:
    """The table by Arrow's fast parser, or None if its rows or quotes are irregular."""
    with content.open() as file:
        if content.quoted and f'{separator} "'.encode() in file.read(1 << 16):
            return None
    names, body = top.names, [row for row in head[top.start :] if count_filled(row)]
    if all(len(row) == len(names) + 1 and not row[-1].strip() for row in body):
        names = [*names, ""]  # a separator ends each row, but not the header
    spellings = {case(word) for word, case in product(MISSING, (str.lower, str.upper, str.title))}
    breaks = sum(cell.count("\n") for row in head[: top.start] for cell in row)
    try:
        table = pyarrow.csv.read_csv(
            content.open(),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=top.start + breaks),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=content.quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: pa.string() for name in names if has_any_name([name], text)},
                null_values=[*spellings, "NaN"],
                true_values=[],
                false_values=[],
                decimal_point=decimal or "\x01",  # with no known mark, 1.200 stays text for now
            ),
        )
    except pa.ArrowInvalid:
        return None
    if pa.binary() in table.schema.types or (content.quoted and _may_hide_rows(table, separator)):
        return None  # Arrow lets bad UTF-8 and stray quotes pass
    if names is not top.names:
        if table[""].null_count < len(table):
            return None
        table = table.drop_columns("")
    frame: pd.DataFrame = table.to_pandas(
        types_mapper={pa.string(): pd.ArrowDtype(pa.string())}.get,
        date_as_object=False,
        split_blocks=True,
    )
    frame.index += top.start + 1
    return frame


def _may_hide_rows(table: pa.Table, separator: str) -> bool:
    """Whether a cell holds what could be a whole row, swallowed by a quote left open."""
    for column in table.columns:
        if column.type == pa.string():
            broken = column.filter(pc.match_substring_regex(column, r"[\r\n]"))
            if (pc.count_substring(broken, separator).to_numpy() >= table.num_columns - 1).any():
                return True
    return False


def _strict_rows(content: Content, separator: str) -> Iterator[list[str]]:
    """Every row, one at a time, so that a misplaced quote can be named."""
    number = 1
    try:
        for row in _rows(content, separator, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise TableError(f"row {number} has a misplaced quote or a huge cell: {error}") from None
