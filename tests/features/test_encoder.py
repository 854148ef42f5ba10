import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbgym.features import Encoder, TableError, encoder

TABLE = pd.DataFrame(
    {
        "plan": ["pro", "free", None, "PRO"],
        "x10": [1.0, 3.0, None, None],
        "x2": [0, 0, 4, 4],
        "k": 7,
    }
)


def test_features_by_hand():
    fitted = Encoder.fit(TABLE)
    assert fitted.names == ["x2", "x10", "x10 is missing", "plan=", "plan=free", "plan=pro"]
    features = fitted.transform(TABLE)
    assert features.dtype == np.float32
    assert features.tolist() == [
        [-1, -1, 0, 0, 0, 1],
        [-1, 1, 0, 0, 1, 0],
        [1, 0, 1, 1, 0, 0],
        [1, 0, 1, 0, 0, 1],
    ]


def test_a_dict_may_hold_new_values_other_spellings_and_gaps():
    features = Encoder.fit(TABLE).transform({"Plan": "team", "X2": "1e9", "new": 1})
    assert features.tolist() == [10, 0, 1, 0, 0, 0]


def test_dates_give_a_trend_and_cycles():
    table = pd.DataFrame({"t": pd.to_datetime(["2024-01-04 06:00", "2024-01-11 06:00", None])})
    fitted = Encoder.fit(table)
    features = pd.DataFrame(fitted.transform(table), columns=fitted.names)
    assert features["t"].tolist() == [-1, 1, 0]
    assert features["t sin(day)"].tolist() == [1, 1, 0]
    week = np.sin(2 * np.pi * 0.25 / 7)  # weeks count from a Thursday, 1 January 1970
    np.testing.assert_allclose(features["t sin(week)"], [week, week, 0], rtol=1e-5)
    assert fitted.transform({"t": "4 Jan 2024 06:00"}).tolist() == features.iloc[0].tolist()


def test_ids_and_free_text_do_not_blow_up():
    n = 60_000
    rows = np.arange(n)
    table = pd.DataFrame(
        {
            "Unnamed: 0": rows,
            "PassengerId": rows + 500,
            "paid": rows,
            "uuid": [f"user-{i:x}-z" for i in rows],
            "note": [f"called on day {i}" if i % 2 else "no answer" for i in rows],
            "shop": [f"shop {i % 200}" for i in rows],
        }
    )
    fitted = Encoder.fit(table)
    assert fitted.columns == ["paid", "note", "shop"]
    assert fitted.transform(table).shape == (n, 1 + 1 + 64)


@pytest.mark.parametrize(("column", "spell"), [("store", "s{}".format), ("store_id", int)])
def test_many_values_are_all_kept_if_they_decide_the_outcome(column, spell):
    rng = np.random.default_rng(0)
    stores, best = rng.integers(2000, size=100_000), rng.integers(3, size=2000)
    table = pd.DataFrame({column: map(spell, stores)})
    fitted = Encoder.fit(table, best[stores])
    assert len(fitted.names) == len(Encoder.fit(table).names) == 2000
    places = fitted.transform(table[:500]).argmax(axis=1)
    assert [fitted.names[place] for place in places] == [
        f"{column}={spell(s)}" for s in stores[:500]
    ]
    assert Encoder.fit(table, rng.permutation(best[stores])).names == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TABLE.drop(columns="x2"), "no column 'x2'"),
        (TABLE.assign(x2=["1", "2", "many", "4"]), "row 2, column 'x2': 'many' is not a number"),
        (TABLE.assign(x2=np.inf), "'inf' is too large"),
        ({"x2": "many"}, "'many' is not a number"),
        ({"x2": float("inf")}, "too large"),
        ({"x2": [1, 2]}, "lists or objects"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(TableError, match=message):
        Encoder.fit(TABLE).transform(rows)


def test_too_many_features_are_refused(monkeypatch):
    monkeypatch.setattr(encoder, "MAX_CELLS", 20)
    with pytest.raises(TableError, match="4 rows of 6 features"):
        Encoder.fit(TABLE).transform(TABLE)


def test_format_1_stays_readable_and_others_are_refused():
    saved = {
        "version": 1,
        "columns": [
            {"kind": "Number", "column": "x", "mean": 1.0, "scale": 2.0, "gaps": False},
            {"kind": "Category", "column": "c", "values": ["1", "2"]},
        ],
    }
    assert Encoder.from_json(saved).transform({"x": 5, "c": 2.0}).tolist() == [2, 0, 1]
    with pytest.raises(TableError, match="format 2"):
        Encoder.from_json({**saved, "version": 2})
    with pytest.raises(TableError, match="damaged"):
        Encoder.from_json({**saved, "columns": [{"kind": "Number"}]})


ROW = st.fixed_dictionaries(
    {
        "a": st.none() | st.floats(-1e9, 1e9),
        "B": st.booleans(),
        "c": st.sampled_from([None, "red", "Red", "green"]),
        "d": st.none() | st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2100")),
    }
)


@given(st.lists(ROW, min_size=1, max_size=6), st.permutations("aBcd"))
def test_order_saving_and_one_row_at_a_time_change_nothing(rows, order):
    table = pd.DataFrame(rows)
    features = Encoder.fit(table).transform(table)
    assert (np.abs(features) <= 10).all()
    saved = json.dumps(Encoder.fit(table[order]).to_json(), allow_nan=False)
    loaded = Encoder.from_json(json.loads(saved))
    np.testing.assert_array_equal(loaded.transform(table[order]), features)
    as_single_rounds = [loaded.transform({key: row[key] for key in order}) for row in rows]
    np.testing.assert_allclose(as_single_rounds, features, atol=1e-6)
