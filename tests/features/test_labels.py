import pandas as pd
import pytest

from cbgym.features import TableError, encode_labels


@pytest.mark.parametrize(
    ("labels", "codes", "names"),
    [
        (["NA", "01", "1"], [2, 0, 1], ["01", "1", "NA"]),
        (["10", "2", "2.0"], [1, 0, 0], [2, 10]),
        ([1.0, 0.0], [1, 0], [0, 1]),
        ([7_000_001, 5], [1, 0], [5, 7_000_001]),
        ([1, -1], [1, 0], [-1, 1]),
        (["a", "A", " a"], [1, 0, 1], ["A", "a"]),
        (["caf\u00e9", "cafe\u0301"], [0, 0], ["café"]),
        (pd.Categorical(["c", "a"], ["c", "unused", "a"]), [1, 0], ["a", "c"]),
    ],
)
def test_codes_and_names(labels, codes, names):
    found = encode_labels(pd.Series(labels))
    assert (found[0].tolist(), found[1]) == (codes, names)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["a", None], "row 1.*blank"), (["Yes", "no", "yes"], "row 2.*'yes' differs from 'Yes'")],
)
def test_blank_and_respelled_labels_are_refused(labels, message):
    with pytest.raises(TableError, match=message):
        encode_labels(pd.Series(labels))
