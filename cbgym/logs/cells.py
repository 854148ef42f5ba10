"""Cells of a table that hold lists: the available arms, or a vector of features."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cbgym.base.arrays import Ints
from cbgym.features import cell_error
from cbgym.features.rows import is_table
from cbgym.features.tables.columns import name_key
from cbgym.features.tables.text import distinct
from cbgym.features.tables.unpacking import MAX_CELLS, reading
from cbgym.logs.errors import LogError

_LISTS = list, tuple, np.ndarray
_GAP = "\x1f"
_ROWS = 100_000  # the most rows of lists that are unpacked at once


class Menus(NamedTuple):
    """Row i offers `names[ids[j]]` for `starts[m] <= j < starts[m + 1]`, where m is `codes[i]`."""

    codes: Ints
    starts: NDArray[Any]
    ids: NDArray[Any]
    names: list[str]


def without_lists(
    source: Any, menus: Sequence[str], keep: Sequence[str] | None
) -> tuple[Any, dict[str, list[str]], dict[str, Any]]:
    """A source that `read_table` takes, the columns made from each vector, and the lists of arms.

    A column in `menus` that holds lists is replaced by its row numbers. Vectors outside `keep` are
    left alone.
    """
    lists, is_menu = {}, set(map(name_key, menus)).__contains__
    source = source if is_table(source) else _parquet_with_lists(source)
    if not is_table(source):
        return source, {}, {}
    if not isinstance(source, pd.DataFrame):
        arrow = pa.table(source)
        for place, field in enumerate(arrow.schema):
            if is_menu(name_key(field.name)) and pa.types.is_nested(field.type):
                lists[name_key(field.name)] = arrow[place]
                arrow = arrow.set_column(place, field.name, pa.array(np.arange(len(arrow))))
        source = arrow.to_pandas()
    table, spread = source, {}
    for name, column in table.select_dtypes(exclude="number").head(1).items():
        if not len(column) or not isinstance(column.iloc[0], _LISTS):
            continue
        if is_menu(name_key(name)):
            lists[name_key(name)] = pa.table({"": _as_lists(table[name])})[0]
            table = table.copy(deep=False)
            table[name] = np.arange(len(table))
        elif keep is None or name_key(name) in map(name_key, keep):
            try:
                vectors = np.stack(table[name].tolist()).astype(np.float64)
                parts = pd.DataFrame(vectors, table.index).add_prefix(f"{name}_")
            except (TypeError, ValueError):
                raise LogError(
                    f"column {name!r} holds lists, which must be numbers and all of one length; "
                    "leave it out with context="
                ) from None
            table = pd.concat([table.drop(columns=name), parts], axis="columns")
            spread[name_key(name)] = list(parts.columns)
    return table, spread, lists


def read_menus(column: pd.Series, lists: Any = None) -> Menus:
    """The arms in each cell, written `a|b` or as JSON; or in the `lists` that the cells number."""
    if lists is None:
        codes, cells = distinct(column)
        chunks = (_split(column, codes, cells[i : i + _ROWS]) for i in range(0, len(cells), _ROWS))
    else:
        codes = column.to_numpy()
        chunks = (c[i : i + _ROWS] for c in lists.chunks for i in range(0, len(c), _ROWS))
    known: dict[str, int] = {}
    lengths, numbers = [], []
    for chunk in chunks:
        lengths.append(pc.list_value_length(chunk).fill_null(0).to_numpy())
        entries = chunk.flatten().dictionary_encode()
        words = [
            "" if word is None else str(word).strip() for word in entries.dictionary.to_pylist()
        ]
        words += [""] * (entries.null_count > 0)
        places = np.array([known.setdefault(word, len(known)) for word in words], np.int32)
        numbers.append(places[entries.indices.fill_null(len(words) - 1).to_numpy()])
    sizes, ids, names = np.concatenate(lengths), np.concatenate(numbers), list(known)
    starts = np.append(0, sizes.cumsum())
    is_bad = sizes == 0
    if "" in known:
        blanks = np.flatnonzero(ids == known[""])
        is_bad[np.searchsorted(starts, blanks, "right") - 1] = True
    if is_bad[codes].any():
        raise cell_error(column, is_bad[codes], "lists no available arm, or one with no name")
    return Menus(codes.astype(np.int64), starts, ids, names)


def _parquet_with_lists(source: Any) -> Any:
    """The Arrow table of a Parquet file that has lists in it. Any other source is unchanged."""
    path = Path(source).expanduser()
    if path.suffix.lower() not in (".parquet", ".pq"):
        return source
    with reading(path):
        if not any(map(pa.types.is_nested, pq.ParquetDataset(path).schema.types)):
            return source
        if not path.is_file():  # a folder of parts
            return pq.read_table(path)
        about = pq.read_metadata(path)
        groups, columns = map(about.row_group, range(about.num_row_groups)), about.num_columns
        if sum(g.column(c).num_values for g in groups for c in range(columns)) > MAX_CELLS:
            raise LogError(f"it has over {MAX_CELLS:,} cells; see scan_log")
        nested = [leaf.path for leaf in about.schema if leaf.max_repetition_level]
        with pq.ParquetFile(path, read_dictionary=nested) as file:  # each name is then held once
            return pa.Table.from_batches(file.iter_batches(_ROWS), file.schema_arrow)


def _as_lists(column: pd.Series) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # names and numbers are mixed
        return pa.array([list(map(str, c)) if isinstance(c, _LISTS) else None for c in column])


def _split(column: pd.Series, codes: NDArray[Any], cells: pd.Series) -> Any:
    gap = "|"
    if cells.str.startswith("[").any():
        gap, texts = _GAP, []
        for code, cell in cells.items():
            try:
                names = json.loads(cell) if cell.startswith("[") else cell.split("|")
            except (ValueError, RecursionError):
                raise cell_error(column, codes == code, 'is neither a|b nor ["a", "b"]') from None
            texts.append(gap.join(map(str, names)))
        cells = pd.Series(texts)
    return pc.split_pattern(pa.table({"": cells})[0].combine_chunks(), gap)
