import collections
import datetime
import functools
import math

import numpy as np
import pytest
from service_news import trial

import cbgym
from cbgym.service.requests import Report, Request, Slot, checked_arms, checked_context, split_arms


def request(context, arms):
    return Request(
        None, checked_arms(*split_arms(arms)), [Slot("", checked_context(context), None)], False
    )


def shares(service, context, arms):
    """Every arm's probability."""
    found = dict(service.engine.batch([request(context, arms)])[0].ranking())
    return [found[str(arm)] for arm in arms]


def test_it_learns_who_likes_what_and_keeps_exploring(start, teach):
    service = start(explore=0.2)
    assert service.status()["agent"] == "Bandit"
    assert shares(service, {"plan": "pro"}, ["tea", "coffee"]) == [0.5, 0.5]
    teach(service, 120)
    assert 0.8 < shares(service, {"plan": "pro"}, ["tea", "coffee"])[0] <= 0.9
    assert 0.8 < shares(service, {"plan": "free"}, ["tea", "coffee"])[1] <= 0.9
    many = shares(service, {"plan": "pro"}, ["tea", *range(1999)])
    assert min(many) >= 0.2 / 2000
    assert sum(many) == pytest.approx(1, abs=1e-12)


def test_a_new_arm_is_judged_by_its_features(service, settle):
    for round in range(80):
        arms = {f"s{round}": {"topic": "sport"}, f"n{round}": {"topic": "news"}}
        decision = service.decide(None, arms)
        service.reward(decision.id, decision.arm[0] == "s")
    settle(service)
    assert shares(service, None, {"x": {"topic": "news"}, "y": {"topic": "sport"}})[1] > 0.8


def test_arms_are_drawn_with_the_probability_reported(start, teach):
    service = start(explore=0.6)
    teach(service)
    answers = service.engine.batch([request({"plan": "pro"}, ["coffee", "tea", "milk"])] * 3000)
    rows, stated = [answer.rows[0] for answer in answers], dict(answers[0].ranking())
    counts = collections.Counter(row.arm for row in rows)
    assert {arm: n / 3000 for arm, n in counts.items()} == pytest.approx(stated, abs=0.025)
    assert {(row.arm, row.probability) for row in rows} == set(stated.items())
    assert len({row.id for row in rows}) == 3000


def test_the_order_and_form_of_features_do_not_matter(service, teach):
    teach(service, 10)
    forms = [
        {"plan": "pro", "age": 2, "tag": ["x", "y"]},
        {"tag": ("y", "x"), "age": np.int8(2), "plan": np.str_("pro"), "gone": None, "_id": 7},
        [{"age": np.float32(2), "tag": "x"}, {"plan": "pro", "tag": "y"}],
    ]
    assert len({tuple(shares(service, form, ["tea", "coffee"])) for form in forms}) == 1


def test_a_date_gives_the_features_that_it_gives_a_bandit(service, settle, path):
    service.decide({"at": datetime.datetime(2027, 1, 4, 15, 30)}, ["a"])
    settle(service)
    assert set(cbgym.read_log(path).named.names) == {"at.month=1", "at.weekday=0", "at.hour=15"}


def play(service, settle, n, pay):
    """The share of n decisions that chose the arm "best", which are learned 100 at a time."""
    chosen = []
    for _ in range(n // 100):
        answers = service.engine.batch([request({"plan": "pro"}, ["a", "b", "best"])] * 100)
        rows = [answer.rows[0] for answer in answers]
        service.engine.batch([Report(row.id, [("", pay(row.arm == "best"))]) for row in rows])
        settle(service)
        chosen += [row.arm == "best" for row in rows]
    return np.mean(chosen)


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("stray", [10_000, -10_000])
def test_one_stray_reward_does_not_ruin_the_default_model(service, settle, stray):
    rng = np.random.default_rng(0)
    clicks = functools.partial(
        play, service, settle, pay=lambda best: float(rng.random() < 0.1 + 0.2 * best)
    )
    clicks(2000)
    before = clicks(1000)
    service.reward(service.decide({"plan": "pro"}, ["a" if stray > 0 else "best"]).id, stray)
    clicks(1200)  # in which an outlier's arm is on trial
    assert before > 0.85
    assert clicks(1000) > before - 0.05


@pytest.mark.parametrize("store", ["sqlite"])
def test_heavy_tailed_revenue_is_still_learned(service, settle):
    rng = np.random.default_rng(0)

    def revenue(best):  # the best arm sells less often, and earns about three times as much
        return float((rng.random() < 0.3 - 0.1 * best) * rng.lognormal(3 + 1.5 * best, 1.2))

    play(service, settle, 4000, revenue)
    assert play(service, settle, 1000, revenue) > 0.8


def test_an_arm_comes_back_as_it_was_given(service):
    assert service.decide(None, np.array([7]))[1:] == (7, 1.0)


def test_a_seed_fixes_the_arms_and_a_restart_does_not_repeat_them(tmp_path):
    def arms(name):
        with cbgym.DecisionService(tmp_path / name, seed=3) as service:
            return [service.decide(None, range(500)).arm for _ in range(3)]

    assert arms("a.db") == arms("b.db") != arms("a.db")


def nested(depth):
    return functools.reduce(lambda inner, _: {"a": inner}, range(depth), 1)


def test_bad_input_is_named_and_changes_nothing(service):
    for context, arms, cause in [
        ({}, [], "at least one arm"),
        ({}, None, "register a catalogue"),
        ({}, "tea", "a list of ids"),
        ({}, ["1", 1], "'1' is offered twice"),
        ({}, [0.5], "text or a whole number"),
        ({}, [" "], "an arm's id must be"),
        ({}, ["x" * 257], "an arm's id must be"),
        ([1, 2], ["a"], "must be named"),
        (np.ones(2), ["a"], "must be named"),
        ({"x": math.nan}, ["a"], "must be finite"),
        ({}, {"a": {"x": np.array([np.inf])}}, "must be finite"),
        ({"x": 1e39}, ["a"], "x is 1e.39"),
        ({"x": object()}, ["a"], "must be JSON"),
        ({1: 2}, ["a"], "must be JSON"),
        ({"x": "\ud800"}, ["a"], "must be JSON"),
        (nested(40), ["a"], "nested more than 32"),
        (nested(400), ["a"], "deeply nested"),
        ({"x": "y" * (1 << 20)}, ["a"], "more than 1 MiB"),
        ({"x": [1] * 33_000}, ["a"], "32,768 features"),
        ({"x" * 500_000: [1] * 30_000}, ["a"], "longer than 1,000"),
        ({"x": [1] * 3000}, {"a": {"y": [1] * 3000}}, "pairs"),
    ]:
        with pytest.raises(ValueError, match=cause):
            service.decide(context, arms)
    for id in ("", "a\n", 7):
        with pytest.raises(ValueError, match="an event id must be"):
            service.decide({}, ["a"], id=id)
    for value in (None, "1", math.inf, 1e39):
        with pytest.raises(ValueError, match="reward"):
            service.reward("e", value)
    assert (service.status()["decisions"], service.status()["early_rewards"]) == (0, 0)


@pytest.mark.parametrize(
    "name", ["reward_wait", "explore", "keep_days", "checkpoint_every", "seed"]
)
def test_a_bad_setting_is_named_and_makes_no_file(tmp_path, name):
    path = tmp_path / "new.db"
    with pytest.raises(ValueError, match=name):
        cbgym.DecisionService(path, **{name: -1})
    assert not path.exists()


def test_it_learns_the_news_over_http_and_its_log_tells_the_truth(tmp_path):
    (_, lately), estimate, truth = trial(tmp_path / "news.db", 4000, seed=0)
    assert lately > 0.7
    assert estimate.low < truth < estimate.high < estimate.low + 0.3
