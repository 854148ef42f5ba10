"""Logs in the forms in which they are distributed."""

import contextlib
import gzip
import json
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym import read_log
from cbgym.logs.errors import LogError


def rounds(log):
    arms = [log.arms[action] for action in log.actions]
    return list(zip(arms, log.rewards.tolist(), log.probabilities.tolist(), strict=True))


REPLAY = {"header": False, "action": 1, "reward": 2, "probability": 0.1}


@pytest.mark.parametrize(
    ("name", "options", "n_rounds", "note"),
    [
        ("replay.txt", REPLAY, 300, "choice: 3, 4, 5, 6, 7"),
        ("userid.csv", {"probability": 0.5}, 200, "choice: visits"),
        ("thousands.csv", {"decimal": ","}, 40, "choice: age"),
        ("r6a.txt", {}, 30, ""),
        ("r6b.txt", {}, 30, ""),
        ("eval.vw", {}, 40, "--eval"),
        ("lenient.vw", {}, 2, ""),
        ("plain.json", {}, 2, ""),
        ("text.dsjson", {}, 2, ""),
        ("cut.dsjson", {}, 5, "cut off"),
    ],
)
def test_awkward_logs_are_read(data, name, options, n_rounds, note):
    log = read_log(data / "awkward" / name, **options)
    assert len(log) == n_rounds
    assert note in "\n".join(log.notes)
    if name.startswith("r6"):
        assert log.n_arms == 3 and set(log.probabilities) == {1 / 3}
    if name == "eval.vw":
        assert rounds(log) == rounds(read_log(data / "awkward/plain.vw")) and log.available is None
    if name == "thousands.csv":
        assert log.rewards[:2].tolist() == [1200, 950]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("thousands.csv", "row 2, column 'revenue': '1.200' may have a decimal point or a thous"),
        ("appended.csv", "row 6 has ';' between its cells"),
        ("apprentice.dsjson", "line 4: .*Apprentice"),
        ("replay.txt", "header=False"),
        ("userid.csv", "probability=0.5"),
        ("ads.csv", "--rewards all"),
    ],
)
def test_awkward_logs_are_refused_with_their_cause(data, name, cause):
    with pytest.raises(LogError, match=cause):
        read_log(data / "awkward" / name)


def test_a_named_index_is_context(data):
    assert "segment" in read_log(data / "awkward/indexed.parquet").notes[-1]


@pytest.mark.parametrize("gap", [" ", "  ", "\t", ",", ";"])
@pytest.mark.parametrize("end", ["\n", " \r\n"])
def test_a_log_with_no_header(read, gap, end):
    text = "".join(gap.join(row) + end for row in (["2", "1", "0.25"], ["1", "0", "0.75"]))
    expected = [(2, 1, 0.25), (1, 0, 0.75)]
    assert rounds(read(text, header=False, action=1, reward=2, probability=3)) == expected
    assert rounds(read(text, header=False, action="1", reward="2", probability="3")) == expected
    with pytest.raises(LogError, match="header=False"):
        read(text, action=1, reward=2, probability=3)


@pytest.mark.parametrize("probability", [0.25, "0.25", "1/4", np.float32(0.25)])
def test_one_number_is_every_rounds_propensity(probability):
    table = pd.DataFrame({"CustomerID": [7, 3], "variant": ["A", "B"], "converted": [1, 0]})
    log = read_log(table, probability=probability)
    assert rounds(log) == [("A", 1, 0.25), ("B", 0, 0.25)]
    assert log.notes[-1].endswith("none") and "CustomerID" in log.notes[-2]
    with pytest.raises(LogError, match="at most 1"):
        read_log(table, probability=50.0)


def test_the_account_names_what_is_skipped_and_only_real_context(read):
    rows = "".join(f"{'ab'[i % 2]},1,0.5,{i},UK,{100 + i}\n" for i in range(4))
    notes = read(f"March\narm,reward,p,userid,land,age\n{rows},,,,,\nTotal,4,,,,\n", "a.csv").notes
    named = [note.rpartition(": ")[2] for note in notes[1:]]
    assert named == ["1", "7", "8", "userid", "land", "age"]


def test_a_number_before_every_label_needs_a_format_where_it_could_be_a_list(read):
    text = "1 2:0:0.5 | a\n3 1:-1:0.5 | b\n"
    with pytest.raises(LogError, match="--eval"):
        read(text)
    assert read(text, format="vw-eval").available is None
    assert read(text, format="vw-cb").available.tolist() == [[1, 1, 0], [1, 0, 1]]


def test_what_vowpal_wabbit_accepts(read):
    clean = read("shared | city=york\n0:1:0.5 | hot\n| cold\n\n| hot\n0:0:1 | cold\n")
    log = read(
        "shared | city:york\ntea:1:0.5 | hot\n| cold\n\n| hot\ne7 987654321:0:1.0000001 | cold"
    )
    assert rounds(log) == rounds(clean) == [(0, -1, 0.5), (1, 0, 1)]
    assert list(log.features) == list(clean.features) == ["city=york"]


def test_plain_json(read):
    label = {"_label_Action": 2, "_label_Cost": -1, "_label_Probability": 0.5}
    nested = {"_label": {"Action": 1, "Cost": 0, "Probability": 0.25}}
    log = read(
        "\n".join(json.dumps(each | {"u": {"_text": "likes tea"}}) for each in (label, nested))
    )
    assert rounds(log) == [(1, 1, 0.5), (0, 0, 0.25)]
    assert list(log.features) == ["u.likes", "u.tea"]


R6 = (
    "13 202 1 |user 2:0.3 1:1.0 |201 2:0.5 |202 2:0.1\n14 201 0 |user 2:0.7 |201 2:0.5 |202 2:0.1\n"
)
DSJSON = '{"_label_cost":-1,"_label_probability":0.5,"a":[2,1],"c":{"_multi":[{},{}]}}\n' * 2


def test_r6(read):
    log = read(lzma.compress(f"{R6}15 7 0 |user 1 |201\n16 203 1 |user |203\n".encode()), "r6.xz")
    assert rounds(log) == [(202, 1, 0.5), (201, 0, 0.5), (203, 1, 1)]
    assert "skipped 1 rounds whose article is not in their pool" in log.notes


@pytest.mark.parametrize("text", [R6, DSJSON], ids=["r6", "dsjson"])
def test_a_last_line_cut_anywhere_is_skipped_and_counted(read, text):
    first = text.index("\n") + 1
    assert len(read(text.rstrip())) == 2
    for end in range(first + 1, len(text) - 1, 3):
        log = read(text[:end])
        assert len(log) == 1 and "cut off" in log.notes[0]


@pytest.mark.parametrize("cut", ["2:0:0.2", "2:", "2:0:0.25 | a:"])
def test_a_cut_line_of_vowpal_wabbit_text_is_skipped(read, cut):
    assert len(read(f"1:0:0.5 | a\n{cut}")) == 1
    assert len(read(f"shared | s\n0:0:0.5 | a\n| b\n\n0:0:0.5 | a\n{cut}")) == 1


@settings(max_examples=200)
@given(st.integers(0, 90), st.integers(0, 9), st.text("019:| \n-.e²x\0", max_size=4))
def test_damage_to_r6_raises_only_our_error(read, start, length, junk):
    with contextlib.suppress(LogError):
        log = read(R6[:start] + junk + R6[start + length :], format="r6")
        assert set(log.rewards) <= {0, 1}


@pytest.mark.parametrize("name", ["log.csv.gz", "log.vw.gz", "log.dsjson.gz"])
@pytest.mark.parametrize(
    ("filler", "cause"), [(b"\n", "blank lines"), (b"\r\n", "blank lines"), (b"x", "16 MiB")]
)
def test_packed_filler_is_refused_before_it_is_parsed(read, name, filler, cause):
    member = gzip.compress(filler * (1 << 20), 1)
    with pytest.raises(LogError, match=cause):
        read(gzip.compress(b"arm,reward,p\n") + member * 64, name)
