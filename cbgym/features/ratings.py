"""A table of user, item and rating, as which items each user likes."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cbgym.features.labels import encode_labels
from cbgym.features.tables.columns import Column, find_column, listed
from cbgym.features.tables.messages import TableError, left_out, skipped
from cbgym.features.tables.numbers import to_finite
from cbgym.features.tables.reader import Source, read_table
from cbgym.features.tables.unpacking import Content, first_lines, reading

_USUAL_NAMES = (
    ["user", "user_id", "customer", "customer_id", "reviewer_id"],
    ["item", "item_id", "movie", "movie_id", "product", "product_id", "book_id", "isbn"],
    ["rating", "stars", "score", "book_rating"],
)


class Likes(NamedTuple):
    """Who likes what.

    Attributes:
        matrix: A sparse (users, items) array, with 1 for a like. The most rated items come first.
        items: The items' names.
        notes: How the table was read.
    """

    matrix: Any
    items: list[str]
    notes: list[str]


def read_likes(
    source: Source, columns: list[Column | None], threshold: float | None, header: bool | None
) -> Likes:
    """Read ratings. `columns` names the user, item and rating, if they have unusual names."""
    if not isinstance(source, pd.DataFrame):
        with reading(path := Path(source).expanduser()):
            first = "".join(first_lines(path)[:1])
            if header is None and re.fullmatch(r"[-\d\s.,;:]+", first):
                header = False
            if re.match(r"\w+::\w+::", first):
                source, header = _read_double_colons(path), False
    header = header is not False
    wanted = [
        listed(given if given is not None else usual if header else place)
        for place, (given, usual) in enumerate(zip(columns, _USUAL_NAMES, strict=True), 1)
    ]
    table = read_table(source, text=wanted[0] + wanted[1], keep=wanted[2], header=header)
    user, item, rating = (find_column(table, names) for names in wanted)
    (users, people), (items, names) = encode_labels(table[user]), encode_labels(table[item])
    ratings = to_finite(table[rating])
    if threshold is None:
        threshold = float(0.25 * ratings.min() + 0.75 * ratings.max())

    old = pd.Index(users * len(names) + items).duplicated(keep="last")
    order = np.argsort(-np.bincount(items[~old]), kind="stable")
    liked = ~old & (ratings >= threshold)
    if not liked.any():
        raise TableError(f"no rating reaches the threshold of {threshold:g}")
    places = users[liked], order.argsort()[items[liked]]
    matrix = csr_array((np.ones(liked.sum(), np.float32), places), (len(people), len(names)))
    notes = [f"columns: user {user!r}, item {item!r}, rating {rating!r}", *table.attrs["notes"]]
    notes += left_out((name for name in table if name not in (user, item, rating)), "not used")
    notes += skipped(table.index[old], "the user rates the item again below")
    notes.append(f"a rating of {threshold:g} or more is a like")
    return Likes(matrix, [str(names[place]) for place in order], notes)


def _read_double_colons(path: Path) -> pd.DataFrame:
    """MovieLens 1M and 10M have `::` between cells, which is an empty column between two colons."""
    try:
        table = pd.read_csv(Content(path).open(), sep=":", header=None, skip_blank_lines=False)
    except pd.errors.ParserError as error:
        raise TableError(str(error).strip()) from None
    return table.iloc[:, ::2].set_axis(table.index + 1)
