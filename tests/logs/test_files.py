import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym import Log, evaluate, read_log
from cbgym.logs.errors import LogError

SUFFIXES = ["csv", "parquet", "dsjson"]


@st.composite
def logs(draw):
    names = st.sampled_from(["NA", "01", "=1+1", "a|b", 'Leeds, "UK"', "é", "[x", "-"])
    arms = draw(
        st.just([0, 1, 2])
        | st.just([7000, 90000])
        | st.lists(names, min_size=2, max_size=4, unique=True).map(sorted)
    )
    n = draw(st.integers(1, 5))

    def column(values, width=None):
        cells = values if width is None else st.lists(values, min_size=width, max_size=width)
        return np.array(draw(st.lists(cells, min_size=n, max_size=n)))

    actions = column(st.integers(0, len(arms) - 1))
    return Log(
        column(st.floats(-1e6, 1e6, width=32), draw(st.integers(0, 3))),
        np.array(arms)[actions],
        column(st.floats(-1e6, 1e6)),
        column(st.floats(1e-6, 1)),
        arms=arms,
        available=column(st.booleans(), len(arms))
        | np.eye(len(arms), dtype=bool)[actions]
        | (np.arange(n) == 0)[:, None],
        counts=column(st.sampled_from([1, 2, 4])),
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=25)
@given(log=logs())
def test_round_trip(tmp_path_factory, suffix, log):
    path = tmp_path_factory.getbasetemp() / f"trip.{suffix}"
    log.save(path)
    back = read_log(path)
    assert back.arms == log.arms
    for name in ("contexts", "actions", "rewards", "probabilities", "available"):
        np.testing.assert_array_equal(getattr(back, name), getattr(log, name))
    assert (1 if back.counts is None else back.counts) == pytest.approx(log.counts)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_named_features_survive(tmp_path, suffix):
    features = pd.DataFrame(
        {"=plan": ["@a", "b", None], "age": [20, np.nan, 70], "click": [0, 1, 1]}
    )
    log = Log(features, ["=x", "y", "y"], [1, 0, 1], [0.5] * 3)
    log.save(tmp_path / f"log.{suffix}")
    back = read_log(tmp_path / f"log.{suffix}")
    assert back.arms == ["=x", "y"]
    assert back.features["=plan"][:2].tolist() == ["@a", "b"]
    np.testing.assert_array_equal(back.contexts, log.contexts)


def test_text_in_a_csv_is_no_formula(tmp_path):
    Log(pd.DataFrame({"=a": ["+b"]}), ["@c"], [-1], [1]).save(tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_text().split() == [
        "action,reward,probability,'=a",
        "'@c,-1.0,1.0,'+b",
    ]


def test_a_refused_save_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="suffix"):
        Log(None, [0], [1], [1]).save(tmp_path / "log.xyz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "log.vw", "no round"),
        (b"\xff\xfe1", "log.vw", "UTF-8"),
        (b"junk", "log.json.gz", "cannot read"),
        (b'{"arm": "a", "reward": 1}', "log.jsonl", "pass it as a DataFrame"),
    ],
)
def test_unreadable_files_are_named(read, content, name, cause):
    with pytest.raises(LogError, match=cause):
        read(content, name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LogError, match=r"absent\.vw: there is no such file"):
        read_log(tmp_path / "absent.vw")


@pytest.mark.parametrize("name", ["bts-all", "bts-men", "random-all", "random-men"])
def test_the_open_bandit_dataset(data, name):
    log, table = (reader(data / f"obd/{name}.csv.gz") for reader in (read_log, pd.read_csv))
    assert log.n_arms == (80 if name.endswith("all") else 34)
    found = np.c_[log.actions, log.rewards, log.probabilities, log.positions + 1]
    np.testing.assert_allclose(found, table[["item_id", "click", "propensity_score", "position"]])
    assert "position=2" in log.encoder.names and "timestamp" not in log.features
    # The random logs show what the uniform policy really earned.
    truth = pd.read_csv(data / f"obd/random-{name[-3:]}.csv.gz")["click"].mean()
    estimate = evaluate(log, np.full(log.n_arms, 1 / log.n_arms))
    assert estimate.low < truth < estimate.high


@pytest.mark.parametrize("name", ["items-all", "items-men"])
def test_its_lists_of_items_are_no_logs(data, name):
    with pytest.raises(LogError, match="no column 'reward'"):
        read_log(data / f"obd/{name}.csv.gz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Clicks in March\n1:0:0.5 | a\n2:1:0.5 | b\n", "line 1: 'Clicks' is not action:cost"),
        ('# March\n{"_label_cost":0,"a":[1],"c":{}}\n', "line 1: it is not JSON"),
        ("shared | s\n\n0:1:0.5 | a\n| b\n", "line 1: a shared line with no actions"),
    ],
)
def test_a_stray_line_is_blamed(read, text, cause):
    with pytest.raises(LogError, match=cause):
        read(text)


def test_a_bad_cell_among_the_items_names_their_file(tmp_path):
    (tmp_path / "log.csv").write_text("item,click,p\ntea,1,0.5\nmilk,0,0.5\n")
    (tmp_path / "items.csv").write_text("item,price\ntea,2\nmilk,inf\n")
    with pytest.raises(LogError, match=r"items\.csv: row 3, column 'price'"):
        read_log(tmp_path / "log.csv", arm_features=tmp_path / "items.csv")
