import json

import numpy as np
import pandas as pd
import pytest
import vowpalwabbit
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym import Log, LogError, read_log, scan_log

CCB = """ccb shared |U plan=pro
ccb action |A id=c
ccb action |A id=a price:2
ccb action |A id=b
ccb slot 1:-1:0.8,0:0.1,2:0.1 |S big
ccb slot 2:0:0.6 0,2 |

"""
EVENT = {
    "c": {
        "U": {"plan": "pro"},
        "_multi": [{"A": {"id": "c"}}, {"A": {"id": "a", "price": 2}}, {"A": {"id": "b"}}],
        "_slots": [{"_id": "top", "S": {"big": 1}}, {"_inc": [0, 2]}],
    },
    "_outcomes": [
        {"_label_cost": -1, "_a": [1, 0, 2], "_p": [0.8, 0.1, 0.1]},
        {"_label_cost": 0, "_a": [2, 0], "_p": [0.6, 0.4]},
    ],
}


def two_lists():
    users = pd.DataFrame({"plan": ["pro", "free"], "age": [31.5, 40]})
    arms, rewards = [["tea", "milk"], ["cola", "tea"]], [[1, np.nan], [0, 2.5]]
    return Log(users, arms, rewards, [1 / 3, 1 / 2], arm_features={"tea": {"price": 2}})


def labels_in_vw(text, options=""):
    """The action, cost, probability and allowed actions of each slot, as VW itself reads them."""
    vw = vowpalwabbit.Workspace(f"--ccb_explore_adf --quiet {options}")
    labels = [example.get_label() for example in vw.parse(text.strip())]
    return [
        (best.action, label.outcome.cost, round(best.score, 4), label.explicit_included_actions)
        for label in labels
        if label.outcome
        for best in label.outcome.action_probs[:1]
    ]


def test_arrays_of_lists_give_a_row_for_each_slot():
    log = two_lists()
    assert (len(log), log.n_lists, log.slots.tolist()) == (4, 2, [0, 1, 0, 1])
    assert (log.rewards.tolist(), log.features["age"].tolist()[1:3]) == ([1, 0, 0, 2.5], [31.5, 40])


@pytest.mark.parametrize(("suffix", "options"), [("vw", ""), ("dsjson", "--dsjson")])
def test_we_and_vowpal_wabbit_read_and_write_the_same_lists(read, tmp_path, suffix, options):
    text = CCB if suffix == "vw" else json.dumps(EVENT) + "\n"
    assert labels_in_vw(text, options) == [(1, -1, 0.8, []), (2, 0, 0.6, [0, 2])]
    log = read(text)
    log.save(path := tmp_path / f"again.{suffix}")
    assert labels_in_vw(path.read_text(), options) == [(0, -1, 0.8, []), (1, 0, 0.6, [1, 2])]
    for each in (log, read_log(path)):
        assert (each.arms, each.actions.tolist(), each.n_lists) == (["a", "b", "c"], [0, 1], 1)
        assert each.available.tolist() == [[True, True, True], [False, True, True]]
        assert list(each.named) == [[("U.plan=pro", 1), ("S.big", 1)], [("U.plan=pro", 1)]]


@pytest.mark.parametrize(("suffix", "options"), [("vw", ""), ("dsjson", "--dsjson")])
def test_vowpal_wabbit_learns_the_best_list_from_our_file(tmp_path, suffix, options):
    rng = np.random.default_rng(0)
    lists = rng.permuted(np.tile(np.arange(4), (400, 1)), axis=1)[:, :2]
    log = Log(None, lists, np.array([0, 0.5, 0, 1])[lists], [1 / 4, 1 / 3])
    log.save(path := tmp_path / f"log.{suffix}")
    trained = vowpalwabbit.Workspace(f"--ccb_explore_adf --quiet --epsilon 0 {options} -d {path}")
    trained.save(tmp_path / "model")  # it crashes on dsjson with no outcomes, so ask in text
    action = "ccb action | id={}\n" if suffix == "vw" else "ccb action |A id{}\n"
    request = "ccb shared |\n" + "".join(map(action.format, range(4))) + "ccb slot |\nccb slot |"
    answer = vowpalwabbit.Workspace(f"--quiet -i {tmp_path / 'model'}").predict(request)
    assert [slot[0][0] for slot in answer] == [3, 1]


@settings(max_examples=8)
@given(
    st.lists(st.permutations("abcd").flatmap(lambda p: st.sampled_from([p[:1], p[:3]])), max_size=4)
)
def test_lists_of_any_length_survive_every_format(tmp_path_factory, lists):
    lists, folder = [list("dcba"), *lists], tmp_path_factory.mktemp("lists")
    numbers = np.repeat(range(len(lists)), list(map(len, lists)))
    log = Log(numbers / 8, np.concatenate(lists), range(len(numbers)), 0.25, lists=numbers)
    for suffix in ("csv", "parquet", "dsjson", "vw"):
        log.save(folder / f"log.{suffix}")
        again = read_log(
            folder / f"log.{suffix}", **{"context": "context_0"} if suffix[0] in "cp" else {}
        )
        for name in ("slots", "actions", "rewards", "probabilities", "contexts"):
            assert np.array_equal(getattr(again, name), getattr(log, name)), (suffix, name)


def test_a_table_in_any_order_that_lists_only_the_arms_left():
    rows = [("r2", 2, "a", "a|b"), ("r1", 2, "c", "b|c"), ("r2", 1, "c", "a|b|c")]
    rows += [("r1", 1, "a", "a|b|c")]
    table = pd.DataFrame(rows, columns=["Request", "Position", "item", "available"])
    log = read_log(table.assign(click=0, p=0.5), lists="request")
    assert (log.actions.tolist(), log.slots.tolist()) == ([2, 0, 0, 2], [0, 1, 0, 1])
    assert log.available is None


def test_lists_stay_whole(tmp_path, monkeypatch):
    log = two_lists()
    assert (log[:1].rows.tolist(), log[1:].rows.tolist()) == ([0, 1], [2, 3])
    assert [part.slots.tolist() for part in log.split()] == [[0, 1], [0, 1]]
    with pytest.raises(LogError, match="only whole lists"):
        log[log.slots == 1]
    monkeypatch.setattr("cbgym.logs.scan.PART_ROUNDS", 3)
    log.save(tmp_path / "log.parquet")
    assert not scan_log(tmp_path / "log.parquet").has_parts


def test_unlabelled_and_cut_off_lists_are_counted(read):
    log = read(CCB + CCB.replace("2:0:0.6 ", "") + CCB[:40])
    assert log.n_lists == 1 and len(log.notes) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CCB.replace("2:0:0.6 0,2", "1:0:0.6"), "line 1: the arm 'a' is twice in one list"),
        (CCB.replace("0,2 |", "0,1 |"), "slot 2 must show one of its allowed actions"),
        (CCB.replace("0,2 |", "2,3 |"), "count from 0 to 2"),
        (CCB.replace("2:0:0.6", "2:0"), "line 6: a slot's label is"),
        (CCB[:-1] + CCB, "line 7: a list is one shared line"),
        (json.dumps(EVENT | {"_label_cost": 0}) + "\n", "slate"),
        (json.dumps(EVENT | {"_outcomes": [{"_label_cost": 0}]}) + "\n", "whole numbers"),
    ],
)
def test_damaged_lists_are_refused(read, text, cause):
    with pytest.raises(LogError, match=cause):
        read(text)
