import contextlib
import gzip
import json

import numpy as np
import pytest
import vowpalwabbit
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym import Log
from cbgym.logs.errors import LogError

EVENT = {
    "_label_cost": -1,
    "_label_probability": 0.8,
    "_label_Action": 2,
    "_labelIndex": 1,
    "a": [2, 1, 3],
    "c": {"U": {"plan": "pro"}, "_multi": [{"A": {"id": name}} for name in "cab"]},
    "p": [0.8, 0.1, 0.1],
}


def lines(*changes):
    return "".join(json.dumps(EVENT | change) + "\n" for change in changes)


def test_arms_are_known_by_name_wherever_they_stand(read):
    other = {"c": {"_multi": [{"_tag": "d"}, {"_tag": "c"}]}, "a": [2, 1], "pdrop": 0.75}
    log = read(gzip.compress(lines({}, other).encode()), "log.json.gz")
    assert (log.arms, log.actions.tolist()) == (["a", "b", "c", "d"], [0, 2])
    assert log.available.tolist() == [[1, 1, 1, 0], [0, 0, 1, 1]]
    assert (log.counts.tolist(), log.probabilities.tolist()) == ([1, 4], [0.8, 0.8])


def test_names_that_differ_in_letter_case_must_be_shown_to_be_two_arms(read, tmp_path):
    def offering(*names):
        return {"c": {"_multi": [{"_tag": name} for name in names]}}

    text = lines(offering("tea", "milk"), offering("milk", "Tea"))
    with pytest.raises(LogError, match="'Tea' differs from 'tea' only in letter case"):
        read(text)
    assert read(text + lines(offering("Tea", "tea"))).arms == ["Tea", "milk", "tea"]
    read(text, arms=["tea", "Tea", "milk"]).save(tmp_path / "own.dsjson")
    assert read((tmp_path / "own.dsjson").read_text()).arms == ["Tea", "milk", "tea"]


def test_lines_with_no_decision_are_counted_and_skipped(read):
    log = read('[{"checkpoint": 1}]\n\n{"RewardValue": 1}\n' + lines({"_skipLearn": True}, {}))
    assert len(log) == 1
    assert log.notes == [
        "skipped 1 checkpoint lines",
        "skipped 1 rewards that found no decision",
        "skipped 1 decisions marked _skipLearn",
    ]


def test_key_order_does_not_matter(read):
    first, second = (read(lines({"c": c})) for c in ({"a": 1, "b": 2}, {"b": 2, "a": 1}))
    assert first.contexts.tolist() == second.contexts.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines({"_label_probability": 0}), "propensity is 0"),
        (lines({"_label_cost": "high"}), "_label_cost"),
        (lines({"_label_Action": 1}), "one more than"),
        (lines({"_label_Action": 4, "_labelIndex": 3}), "among 3 actions"),
        (lines({"pdrop": 1}), "pdrop"),
        (lines({"c": {"x": json.loads("[" * 40 + "]" * 40)}}), "nested"),
        ('{"c":' * 100_000, "not JSON"),
        (lines({})[:50] + "\n", "cut short"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_named(read, text, cause):
    with pytest.raises(LogError, match=f"line 2: .*{cause}"):
        read(lines({}) + text)


KEYS = st.sampled_from([*EVENT, "_multi", "_tag", "id", "pdrop", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=300)
@given(KEYS, JSON, st.booleans())
def test_damage_raises_only_our_error(read, key, value, inside):
    change = {"c": EVENT["c"] | {key: value}} if inside else {key: value}
    with contextlib.suppress(LogError):
        assert np.isfinite(read(lines({}, change)).contexts).all()


def test_vowpal_wabbit_learns_from_what_we_write(tmp_path):
    rng = np.random.default_rng(0)
    best, actions = rng.integers(3, size=(2, 3000))
    Log(np.eye(3)[best], actions, actions == best, [1 / 3] * 3000, arms=["a b", "c|d", "e:f"]).save(
        tmp_path / "log.dsjson"
    )
    arguments = ["--cb_adf", "--dsjson", "-q", "UA", "--quiet", "-d", str(tmp_path / "log.dsjson")]
    learner = vowpalwabbit.Workspace(arg_list=arguments)
    learner.run_parser()
    assert learner.get_weighted_examples() == 3000
    assert learner.get_sum_loss() / 3000 < -0.9  # at random, the cost is -1/3
    learner.finish()
