"""A column of labels, or of logged arms, as arm numbers."""

import numpy as np
import pandas as pd

from cbgym.base.arrays import Ints
from cbgym.features.tables.messages import cell_error
from cbgym.features.tables.text import distinct, fold, matches

RESPELLED = "differs from {!r} only in letter case or punctuation; spell each label one way"


def encode_labels(column: pd.Series) -> tuple[Ints, list[int] | list[str]]:
    """`(codes, names)`, where `names[codes[i]]` is the label of row `i` and the names are sorted.

    The names are ints if every label is a whole number (`01` is not), and otherwise text.

    >>> encode_labels(pd.Series(["NA", "01", "1"]))
    (array([2, 0, 1]), ['01', '1', 'NA'])
    """
    codes, words = distinct(column)
    if (words == "").any():
        raise cell_error(column, (words == "").to_numpy(bool)[codes], "is no label")
    if matches(words, r"-?(0|[1-9]\d{0,17})(\.0+)?").all():
        keys = np.array([int(word.partition(".")[0]) for word in words], np.int64)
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
