"""A column of labels, or of logged arms, as arm numbers."""

import numpy as np
import pandas as pd

from cbgym.base.arrays import Ints
from cbgym.features.tables.messages import cell_error
from cbgym.features.tables.text import distinct, fold, matches

MAX_LITERAL = 10_000
RESPELLED = "differs from {!r} only in letter case or punctuation; spell each label one way"


def encode_labels(
    column: pd.Series, *, literal: bool = False
) -> tuple[Ints, list[int] | list[str]]:
    """`(codes, names)`, where `names[codes[i]]` is the label of row `i` and the names are sorted.

    The names are ints if every label is a whole number (`01` is not), and otherwise text. With
    `literal`, as in a log, whole numbers from 0 to 9,999 are their own codes, so the names include
    the numbers that never occur. Larger numbers are ids.

    >>> encode_labels(pd.Series(["NA", "01", "1"]))
    (array([2, 0, 1]), ['01', '1', 'NA'])
    >>> encode_labels(pd.Series([3, 1]), literal=True)
    (array([3, 1]), [0, 1, 2, 3])
    """
    codes, words = distinct(column)
    if (words == "").any():
        raise cell_error(column, (words == "").to_numpy(bool)[codes], "is no label")
    if matches(words, r"-?(0|[1-9]\d{0,17})(\.0+)?").all():
        keys = np.array([int(word.partition(".")[0]) for word in words], np.int64)
        if literal and len(keys) and keys.min() >= 0 and keys.max() < MAX_LITERAL:
            return keys.take(codes), list(range(keys.max() + 1))
    else:
        words = words.str.normalize("NFC")
        if pair := find_respelling(words):
            raise cell_error(column, codes == pair[1], RESPELLED.format(words[pair[0]]))
        keys = words.to_numpy(object)
    names, ranks = np.unique(keys, return_inverse=True)
    return ranks.take(codes), names.tolist()


def find_respelling(words: pd.Series) -> tuple[int, int] | None:
    """The index of two words that are one label typed twice, as `Yes` and `yes` are.

    `a` and `A`, or `xQz` and `Xqz`, are two labels.
    """
    typed = words.str.islower() | words.str.isupper() | words.str.istitle()
    typed |= words == words.str.capitalize()
    folded = words[typed & (words.str.len() > 1)].drop_duplicates().str.strip().map(fold)
    if len(again := folded[folded.duplicated()]):
        return folded.index[folded == again.iloc[0]][0], again.index[0]
    return None
