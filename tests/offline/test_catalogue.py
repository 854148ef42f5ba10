"""Logs with names, arms' features and many arms, read by a `Bandit`."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cbgym
from cbgym import Bandit, Log, evaluate, read_log, scan_log
from cbgym.logs import scan
from cbgym.logs.errors import EvaluationWarning, LogError
from cbgym.offline.evaluator import Evaluator

KINDS = np.array(["book", "game", "tool"])


def catalogue(n_items):
    names = pd.Index([f"i{number}" for number in range(n_items)], name="item")
    return pd.DataFrame({"kind": KINDS[np.arange(n_items) % 3]}, names)


def visits(n=4000, n_items=2000, offered=9, seed=0):
    """A third of each menu suits the user, and is clicked 8 times in 10; the rest once in 10."""
    rng = np.random.default_rng(seed)
    taste = rng.integers(3, size=n)
    menus = (rng.integers(n_items - offered, size=(n, 1)) + np.arange(offered)) % n_items
    item = menus[np.arange(n), rng.integers(offered, size=n)]
    click = rng.random(n) < np.where(item % 3 == taste, 0.8, 0.1)
    table = pd.DataFrame({"taste": KINDS[taste], "item": [f"i{number}" for number in item]})
    lists = [[f"i{number}" for number in menu] for menu in menus.tolist()]
    return table.assign(click=1 * click, p=1 / offered, available=lists)


def as_text(table, items, form):
    kind = items["kind"].to_dict()
    for taste, item, click, p, menu in table.itertuples(index=False):
        if form == "vw":
            labels = [f"0:{-click}:{p} " * (name == item) for name in menu]
            lines = (
                f"{x}| id={name} kind={kind[name]}" for x, name in zip(labels, menu, strict=True)
            )
            yield "\n".join([f"shared | taste={taste}", *lines, "\n"])
        else:
            label = {
                "_label_cost": -click,
                "_label_probability": p,
                "_labelIndex": menu.index(item),
            }
            actions = [{"_tag": name, "kind": kind[name]} for name in menu]
            yield json.dumps(label | {"c": {"taste": taste, "_multi": actions}}) + "\n"


@pytest.fixture(scope="module")
def trained():
    return Bandit(seed=0).fit(read_log(visits(), arm_features=catalogue(2000)))


@pytest.mark.parametrize("form", ["frame", "polars", "csv", "parquet", "vw", "dsjson"])
def test_every_source_keeps_names_and_the_arms_features(tmp_path, form):
    table, items, path = visits(1500), catalogue(2000), tmp_path / f"log.{form}"
    if form in ("vw", "dsjson"):
        path.write_text("".join(as_text(table, items, form)))
        log = read_log(path)
    elif form in ("frame", "polars"):
        log = read_log(table if form == "frame" else pl.from_pandas(table), arm_features=items)
    else:
        items.to_csv(tmp_path / "items.csv")
        text = table.assign(available=table["available"].str.join("|"))
        text.to_csv(path, index=False) if form == "csv" else table.to_parquet(path)
        log = read_log(path, arm_features=tmp_path / "items.csv")
    assert [log.arms[arm] for arm in log.actions] == table["item"].tolist()
    assert sorted(log.arms[arm] for arm in log.offers.arms_in(3)) == sorted(table["available"][3])
    new = {f"new {kind}": {"kind": kind} for kind in KINDS}
    bandit = Bandit(seed=0).fit(log)
    assert bandit.score_offer({"taste": "game"}, bandit.offer(new))[0].argmax() == 1


@pytest.mark.parametrize("estimator", ["dr", "ips", "dm"])
def test_a_bandit_is_scored_on_arms_that_are_seldom_or_never_played(trained, estimator):
    log = read_log(visits(seed=1), arm_features=catalogue(2000))
    estimate = evaluate(log, trained, estimator)
    assert estimate.value == pytest.approx(0.78, abs=0.06) and estimate.high - estimate.low < 0.2
    uniform = evaluate(log, np.full(log.n_arms, 1 / log.n_arms), estimator)
    assert uniform.low < 1 / 3 < uniform.high and uniform.warnings == ()


@pytest.mark.parametrize("estimator", ["replay", "dr-ns"])
def test_a_bandit_learns_in_a_replay_and_is_left_unchanged(estimator):
    log, bandit = read_log(visits(offered=3), arm_features=catalogue(2000)), Bandit(seed=0)
    estimate = evaluate(log, bandit, estimator, interval="gaussian")
    assert estimate.rounds == pytest.approx(4000 / 3, 0.1) and 0.6 < estimate.value < 0.85
    assert "0 rounds" in repr(bandit)


def test_memory_does_not_follow_rounds_times_arms(trained):
    rng, items = np.random.default_rng(0), catalogue(20_000)
    item = rng.integers(20_000, size=20_000)
    table = pd.DataFrame({"item": items.index[item], "click": 1 * (item % 3 == 0), "p": 5e-5})
    tracemalloc.start()
    log = read_log(table, arm_features=items)
    estimate = evaluate(log, np.full(20_000, 5e-5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert estimate.low < 1 / 3 < estimate.high and estimate.warnings == ()
    assert peak < 150e6  # one byte for each round and arm would be 400 MB


def test_items_that_a_long_log_never_shows_are_not_its_arms():
    table = visits(600, 12, offered=11).drop(columns="available")
    log = read_log(table, arm_features=catalogue(20))
    assert log.n_arms == 11 and "9 items" in log.notes[1]
    with pytest.raises(LogError, match="index it by arm"):
        read_log(table, arm_features=catalogue(20).rename(index=str.upper))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,price\n", "no rows"),
        ("item,price\ni1,2\n,3\n", "row 3.*blank"),
        ("item,price\ni1,2\ni1,3\n", "'i1' has two rows"),
        ("kind,price\nbook,2\n", "a column of arms, called 'item'"),
    ],
)
def test_a_fault_in_the_file_of_items_is_blamed_on_that_file(tmp_path, text, cause):
    (tmp_path / "items.csv").write_text(text)
    with pytest.raises(LogError, match=rf"items\.csv: .*{cause}"):
        read_log(visits(10), arm_features=tmp_path / "items.csv")


def test_a_new_arm_and_a_new_city_are_learned_from_tomorrows_log():
    def day(best, seed):
        rng = np.random.default_rng(seed)
        city, arm = rng.choice(list(best), 2000), rng.choice(list(best.values()), 2000)
        return Log(pd.DataFrame({"city": city}), arm, arm == pd.Series(best)[city], 1 / len(best))

    best = {"Leeds": "tea", "York": "coffee"}
    bandit = Bandit(seed=0).fit(day(best, 0)).fit(day(best := best | {"Hull": "juice"}, 1))
    assert evaluate(day(best, 2), bandit).value > 0.9


def test_a_column_with_thousands_of_values_is_learned_from():
    rng = np.random.default_rng(0)
    store, arm = rng.integers(2000, size=60_000), rng.integers(2, size=60_000)
    table = {"store": [f"s{n}" for n in store], "arm": arm, "reward": 1 * (arm == store % 2)}
    log = read_log(table, probability=0.5)
    assert log.notes[-1].startswith("context") and log.notes[-1].endswith("store")
    assert log.observation_space.shape[0] >= 2000
    train, test = log.split(0.8)
    assert evaluate(test, Bandit(seed=0).fit(train), "ips").value > 0.9


def test_one_round_with_a_repeated_tag_does_not_lose_the_names(tmp_path):
    rng, lines = np.random.default_rng(0), []
    for round_ in range(1500):
        menu = rng.permutation(["tea", "coffee", "juice"]).tolist() if round_ != 9 else ["tea"] * 3
        cost = -int(rng.random() < (0.9 if menu[0] == "tea" else 0.1))
        label = {"_label_cost": cost, "_label_probability": 1 / 3, "_labelIndex": 0}
        lines.append(json.dumps(label | {"c": {"_multi": [{"_tag": name} for name in menu]}}))
    (tmp_path / "log.dsjson").write_text("\n".join(lines))
    log = read_log(tmp_path / "log.dsjson")
    values = {arm: evaluate(log, {arm: 1}).value for arm in log.arms}
    assert values == pytest.approx({"tea": 0.9, "coffee": 0.1, "juice": 0.1}, abs=0.05)
    assert "skipped 1 rounds" in log.notes[0]


@pytest.mark.parametrize("estimator", ["ips", "snips", "dr"])
def test_a_scanned_log_gives_the_estimate_of_the_whole(tmp_path, monkeypatch, trained, estimator):
    monkeypatch.setattr(scan, "PART_ROUNDS", 700)
    table = visits(2000, seed=2).assign(rounds_represented=np.arange(2000) // 900 + 1)
    table.to_parquet(tmp_path / "log.parquet")
    scanned = scan_log(tmp_path / "log.parquet", arm_features=catalogue(2000))
    in_parts = [evaluate(scanned, trained, estimator, baseline=b) for b in (None, "logger")]
    assert "whole" not in vars(scanned)
    for found, baseline in zip(in_parts, (None, "logger"), strict=True):
        expected = evaluate(scanned.whole, trained, estimator, baseline=baseline)
        tolerance = 0.03 if estimator == "dr" else 1e-4  # each part has its own reward model
        for name in ("value", "low", "high", "effective_sample_size", "mean_weight", "rounds"):
            assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=tolerance)


def test_a_scanned_log_leaves_out_training_rounds_too(tmp_path, monkeypatch, trained):
    monkeypatch.setattr(scan, "PART_ROUNDS", 1000)
    pd.concat([visits(), visits(500, seed=3)]).to_parquet(tmp_path / "log.parquet", index=False)
    with pytest.warns(EvaluationWarning, match="fitted to 4,000"):
        assert evaluate(cbgym.scan_log(tmp_path / "log.parquet"), trained, "ips").rounds == 500


@pytest.mark.parametrize("listed", [False, True])
def test_rounds_that_share_a_user_and_a_menu_get_their_own_probability(trained, listed):
    table = visits(300, 12)
    log = read_log(table if listed else table.drop(columns="available"), arm_features=catalogue(12))
    weights = []
    for taste, item, _, p, menu in table.itertuples(index=False):
        menu = menu if listed else log.arms
        shares, _ = trained.score_offer({"taste": taste}, trained.offer(menu))
        weights.append(shares[menu.index(item)] / p)
    found = Evaluator(log, "ips").evidence(trained)
    assert found.weights.values == pytest.approx(weights)


def test_a_bandit_is_not_scored_blind(trained):
    with pytest.raises(ValueError, match="learned from the columns taste"):
        evaluate(read_log(visits(100, seed=5).rename(columns={"taste": "likes"})), trained)
