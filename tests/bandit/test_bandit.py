import copy
import io
import pickle
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym.bandit import default
from cbgym.bandit.bandit import Bandit
from cbgym.bandit.offer import Offer
from cbgym.bandit.storage import load_agent

ITEMS = pd.DataFrame(
    {"kind": ["hot", "hot", "cold"], "price": [2.5, 3.0, 4.0]}, index=["tea", "coffee", "juice"]
)


def shoppers(n, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"plan": rng.choice(["free", "pro"], n), "age": rng.integers(18, 80, n)}
    return pd.DataFrame(columns, index=np.arange(n)[::-1] * 3)


def favourite(users):
    return np.where(users["plan"] == "pro", "tea", np.where(users["age"] > 50, "coffee", "juice"))


def trained(agent=None, n=300, arms=ITEMS):
    bandit, rng = Bandit(arms, agent, seed=0), np.random.default_rng(1)
    for seed in range(8):
        users = shoppers(n, seed)
        table = bandit.decide(users)
        clicks = rng.random(n) < np.where(table["arm"] == favourite(users), 0.7, 0.2)
        bandit.update(users, table["arm"], clicks, table["probability"])
    return bandit


def saved(bandit):
    bandit.save(file := io.BytesIO())
    return file.getvalue()


def learned(bandit):
    return bandit.distributions(shoppers(50, 9), bandit.offer())


@pytest.mark.parametrize("agent", [None, "linucb"])
def test_a_table_in_gives_a_table_out_and_each_user_gets_their_arm(agent):
    users = shoppers(500, 99)
    table = trained(agent).decide(users)
    assert list(table) == ["arm", "probability"] and table.index.equals(users.index)
    assert (table["arm"] == favourite(users)).mean() > 0.85


def test_polars_gives_the_same_choices_as_pandas():
    polars = pytest.importorskip("polars")
    first, users = trained(), shoppers(100)
    second = copy.deepcopy(first)
    table = second.decide(frame := polars.from_pandas(users))
    assert table["arm"].to_list() == first.decide(users)["arm"].tolist()
    first.update(users, table["arm"].to_list(), 1)
    second.update(frame, table["arm"], polars.Series([1] * 100), table["probability"])
    np.testing.assert_array_equal(learned(first), learned(second))


def test_arms_are_drawn_with_the_probabilities_that_are_stated():
    bandit, user, n = trained(n=4), {"plan": "free", "age": 48}, 4000
    one_by_one = [bandit.decide(user) for _ in range(n)]
    at_once = list(bandit.decide(pd.DataFrame([user] * n)).itertuples(index=False, name=None))
    for choices in one_by_one, at_once:
        counts = Counter(choices)
        assert len(counts) == 3 and sum(p for _, p in counts) == pytest.approx(1)
        for (_, p), count in counts.items():
            assert abs(count - n * p) < 4 * np.sqrt(n * p * (1 - p))


def test_every_arm_keeps_a_chance_so_that_a_log_can_judge_any_policy():
    assert learned(trained()).min() >= 0.01 / 3
    assert Bandit({"tea": {"price": 2}, "coffee": {}}).decide({"plan": "pro"}).probability == 0.5


@pytest.mark.parametrize("agent", [None, "linucb"])
def test_a_table_teaches_exactly_as_its_rows_do_and_decisions_teach_nothing(agent):
    users = shoppers(400).assign(title=["Red Tea", None] * 200, score=np.sin(range(400)))
    arms, rewards = np.resize(ITEMS.index, 400), np.random.default_rng(0).exponential(size=400)
    whole, by_row = Bandit(ITEMS, agent, seed=0), Bandit(ITEMS, agent, seed=0)
    whole.update(users, arms, rewards)
    for row, arm, reward in zip(users.to_dict("records"), arms, rewards, strict=True):
        by_row.decide({"other": "user"})
        by_row.update(dict(reversed(row.items())), arm, reward)
    np.testing.assert_allclose(learned(whole), learned(by_row), atol=1e-9)
    assert whole.columns == by_row.columns == ["age", "plan", "score", "title"]


def test_columns_are_matched_to_users_by_index():
    users = shoppers(200)
    arms = pd.Series(favourite(users), users.index)
    rewards = (users["plan"] == "pro") * 1.0
    in_order, shuffled = Bandit(ITEMS), Bandit(ITEMS)
    in_order.update(users, arms, rewards)
    shuffled.update(users, arms.sort_index(), rewards.sample(frac=1, random_state=0))
    np.testing.assert_array_equal(learned(in_order), learned(shuffled))


def test_arms_come_and_go_and_a_new_one_is_judged_by_its_features():
    bandit = Bandit({f"old{i}": {"kind": "ab"[i % 2]} for i in range(40)}, seed=0)
    for i in range(800):
        bandit.update({}, f"old{i % 40}", i % 2)
    offered = {"new a": {"kind": "a"}, "new b": {"kind": "b"}}
    assert Counter(bandit.decide({}, offered).arm for _ in range(100))["new b"] > 90
    assert bandit.arms[-2:] == ["new a", "new b"]

    bandit.remove_arms([arm for arm in bandit.arms if arm != "new a"])
    assert bandit.decide() == ("new a", 1.0)
    bandit.update({}, "new b", 1)  # a late reward
    with pytest.raises(ValueError, match="'new b' was removed"):
        bandit.decide({}, ["new b"])


def test_a_late_reward_is_credited_to_the_features_that_the_arm_had_then():
    bandit, rng = Bandit(seed=0), np.random.default_rng(0)
    offer, waiting = {"a": {}, "b": {}}, []
    for visit in range(600):
        offer["a"]["near"], offer["b"]["near"] = rng.permutation(["yes", "no"]).tolist()
        arm = bandit.decide({"visit": f"v{visit}"}, offer).arm
        waiting.append(({"visit": f"v{visit}"}, arm, offer[arm]["near"] == "yes"))
    bandit = load_agent(io.BytesIO(saved(bandit)))
    for round in waiting:
        bandit.update(*round)
    assert (
        bandit.score_offer({}, Offer.of({"a": {"near": "no"}, "b": {"near": "yes"}}))[0][1] > 0.95
    )


def test_numbered_arms_keep_their_names():
    bandit = Bandit([12, 40, 77], seed=0)
    bandit.update({}, "40", 1)
    assert set(bandit.decide(shoppers(200))["arm"]) == {12, 40, 77}
    assert Bandit(pd.DataFrame({"Item ID": [5, 9], "price": [1, 2]})).arms == [5, 9]


def test_words_of_titles_are_learned():
    rng, words = np.random.default_rng(0), ["red", "big", "old", "tin", "cup", "SALE"]
    titles = {i: {"title": " ".join(rng.choice(words, 3, replace=False))} for i in range(300)}
    bandit = Bandit(titles)
    for arm, item in titles.items():
        bandit.update({}, arm, "SALE" in item["title"])
    offer = Offer.of({"x": {"title": "A new lamp"}, "y": {"title": "Sale: a new lamp"}})
    assert bandit.score_offer({}, offer)[0][1] > 0.8
    assert "title has sale" in bandit.explain()["arm_feature"].head(2).tolist()


@pytest.mark.parametrize(("column", "spell"), [("store", "s{}".format), ("store_id", int)])
def test_two_thousand_stores_decide_the_best_arm(column, spell):
    rng = np.random.default_rng(0)
    best, stores = rng.integers(3, size=2000), rng.integers(2000, size=60_000)
    played, bandit = rng.integers(3, size=len(stores)), Bandit(range(3), seed=0)
    bandit.update(pd.DataFrame({column: map(spell, stores)}), played, played == best[stores])
    table = bandit.decide(pd.DataFrame({column: map(spell, range(2000))}))
    assert (table["arm"] == best).mean() > 0.95


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (2000, 5), (1.7e9, 1e5), (0, 1e-6)])
def test_a_number_in_any_units_may_have_any_effect(shift, scale):
    rng = np.random.default_rng(0)
    x, played, bandit = rng.normal(size=4000), rng.integers(2, size=4000), Bandit([0, 1], seed=0)
    users = pd.DataFrame({"x": shift + scale * x})
    bandit.update(users, played, played == (abs(x) < 0.7))
    assert (bandit.decide(users)["arm"] == (abs(x) < 0.7)).mean() > 0.88


def test_explain_names_what_matters():
    table = trained().explain()
    assert list(table) == ["user_feature", "arm_feature", "effect", "error"]
    effects = table.set_index(["user_feature", "arm_feature"])["effect"]
    assert effects["plan=pro", "arm=tea"] > 0 > effects["plan=free", "arm=tea"]
    assert effects["age", "arm=coffee"] > 0 > effects["age", "arm=juice"]


def test_a_request_without_the_usual_columns_is_noticed():
    bandit = trained()
    assert bandit.missing({"tier": "pro", "AGE": 30}) == ["plan"]
    assert bandit.missing({"plan": "new", "age": 0}) == []


BAD_CALLS = [
    (lambda b: b.update({"plan": "pro"}, "tae", 1), "did you mean 'tea'"),
    (lambda b: b.update({"plan": "pro"}, "tea", float("nan")), "reward must be a finite"),
    (lambda b: b.update({"plan": "pro"}, "tea", "1"), "reward must be a finite"),
    (lambda b: b.update({"plan": "pro"}, "tea", 1, 0.0), "probability must be above 0"),
    (lambda b: b.update({"plan": "pro"}, "tea", 1, position=-1), "position must be"),
    (lambda b: b.update({"age": float("inf")}, "tea", 1), "age is inf"),
    (lambda b: b.update(shoppers(3), ["tea"] * 3, [1, 0, None]), "is nan in row 2"),
    (lambda b: b.update(shoppers(3), ["tea", "tea", "milk"], 1), "unknown arm 'milk'"),
    (lambda b: b.update(shoppers(3), ["tea"] * 3, [1, 0]), "each of 3 rows"),
    (lambda b: b.update(shoppers(3), "tea", pd.Series(1, [7, 8, 9])), "another index"),
    (lambda b: b.decide([1.0, 2.0]), "features must have names"),
    (lambda b: b.decide([{"age": 1}, {"age": 2}]), "several users"),
    (lambda b: b.decide({"a": object()}, {"milk": {}}), "a feature must be"),
    (lambda b: b.decide({}, {"milk": {}, "ale": {"x": 1e300}}), "finite number"),
    (lambda b: b.decide({}, ["tea", "tea"]), "given twice"),
    (lambda b: b.decide({}, []), "no arm to choose"),
    (lambda b: b.decide({}, "tea"), "a list of names"),
    (lambda b: b.rank({}, 2, {"milk": {}}), "2 different arms cannot be chosen from 1"),
    (lambda b: b.add_arms(["milk", 1.5]), "text or a whole number"),
    (lambda b: b.add_arms(ITEMS.reset_index(drop=True)), "which column holds their names"),
    (lambda b: b.remove_arms(["tea", "milk"]), "unknown arm 'milk'"),
    (lambda b: b.distributions([{}], b.offer(), [0, 1], [3]), "rows must be"),
]


@pytest.mark.parametrize("agent", [None, "linucb"])
def test_bad_input_is_named_and_changes_nothing(agent):
    bandit = trained(agent, n=10)
    before = dict(np.load(io.BytesIO(saved(bandit))))
    for call, message in BAD_CALLS:
        with pytest.raises(ValueError, match=message):
            call(bandit)
    np.testing.assert_equal(dict(np.load(io.BytesIO(saved(bandit)))), before)


@pytest.mark.parametrize("agent", [None, "linucb"])
def test_a_saved_copied_or_pickled_bandit_goes_on_exactly(agent, tmp_path):
    def go_on(bandit):
        choices = []
        for i, user in enumerate(shoppers(150).assign(city=list("abcde") * 30).to_dict("records")):
            choices.append(bandit.decide(user, {"tea": {"price": i}, f"new{i % 5}": {}}))
            bandit.update(user, choices[-1].arm, i % 3, choices[-1].probability)
        return choices

    bandit = trained(agent, n=40)
    bandit.save(tmp_path / "shop.npz")
    others = load_agent(tmp_path / "shop.npz"), pickle.loads(pickle.dumps(bandit))
    others += (copy.deepcopy(bandit),)
    expected = go_on(bandit)
    assert all(go_on(other) == expected for other in others)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learner/weights.used", 10**9),
        ("learner/weights.used", -5),
        ("learner/weights.groups", 30_000),
        ("learner/weights.evidence", np.nan),
        ("learner/priors", -1),
        ("learner/users.columns.used", 500),
        ("arms/ids", 99),
    ],
)
def test_a_damaged_file_is_refused(name, value):
    arrays = dict(np.load(io.BytesIO(saved(trained(n=5)))))
    arrays[name][...] = value
    np.savez(file := io.BytesIO(), **arrays)
    with pytest.raises(ValueError, match="is damaged"):
        load_agent(io.BytesIO(file.getvalue()))


def test_memory_is_bounded_and_what_matters_is_kept(monkeypatch):
    monkeypatch.setattr(default, "MAX_WEIGHTS", 1 << 13)
    bandit, users = trained(), shoppers(6000, 50)
    played = np.resize(ITEMS.index, len(users))
    visits = users.assign(visit=[f"v{i}" for i in range(len(users))])
    bandit.update(visits, played, played == favourite(users))
    assert len(np.load(io.BytesIO(saved(bandit)))["learner/weights.groups"]) <= 1 + (1 << 13)
    assert (bandit.decide(users)["arm"] == favourite(users)).mean() > 0.9


def test_threads_share_a_bandit():
    bandit, wrong = Bandit(range(8), seed=0), []

    def work(allowed):
        for i in range(300):
            arm = bandit.decide({"user": f"u{i}"}, allowed).arm
            bandit.update({"user": f"u{i}"}, arm, arm % 2)
            wrong.extend({arm} - set(allowed))

    threads = [threading.Thread(target=work, args=([2 * i, 2 * i + 1],)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong and "1,200 rounds" in repr(bandit)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats(-1e30, 1e30) | st.integers(-(10**20), 10**20) | st.text(),
    lambda inner: st.lists(inner, max_size=30) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=40,
)
ROW = st.dictionaries(st.sampled_from(["a", "b", "user_id"]), VALUES)


@settings(max_examples=25)
@given(st.lists(st.tuples(ROW, ROW, st.floats(-1e30, 1e30)), min_size=1, max_size=4))
def test_any_features_and_rewards_give_a_distribution(rounds):
    bandit = Bandit(seed=0)
    for user, item, reward in rounds * 5:
        bandit.update(user, bandit.decide(user, {"x": item, "y": user}).arm, reward)
        shares = bandit.score_offer(user, bandit.offer())[0]
        assert shares.min() > 0 and shares.sum() == pytest.approx(1)
