"""`scripts/ab_tests.py` is the long form of the tests of speed and of false alarms."""

import ab_tests
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special
from typer.testing import CliRunner

from cbgym import Log, compare_arms, evaluate, read_log
from cbgym.cli import app
from cbgym.offline import sequences


def export(rates, n, seed=0):
    rng = np.random.default_rng(seed)
    arms = rng.integers(len(rates), size=n)
    clicks = rng.random(n) < np.take(list(rates.values()), arms)
    return pd.DataFrame(
        {"Visitor": range(n), "Variant": np.take(list(rates), arms), "Converted": clicks}
    )


@settings(max_examples=25)
@given(st.floats(0, 1e12), st.floats(1e-6, 0.5))
def test_the_margin_is_where_the_wealth_meets_the_threshold(variance, risk):
    bets, stakes = sequences._BETS, sequences._STAKES

    def surplus(d):
        gains = bets * d + (np.log(1 - bets) + bets) * (variance + 1)
        return special.logsumexp(gains, b=stakes) + np.log(risk)

    assert sequences.margin_of_error(variance, 1, risk) == pytest.approx(
        optimize.brentq(surplus, 0, 1e9), 1e-3
    )


def test_it_decides_soon_and_seldom_errs():
    assert ab_tests.median_visitors([0.05, 0.05, 0.055, 0.065], 30) <= 30_000
    for split in ([1, 1, 1, 1], "thompson"):
        assert ab_tests.false_alarms(0.05, split, 60, 5000) <= 0.05


def test_an_export_with_no_propensities_in_any_order():
    table = export({"B": 0.1, "Control": 0.2, "C": 0.3, "D": 0.2}, 8000)
    found, means = compare_arms(table), table.groupby("Variant")["Converted"].mean()
    assert list(found) == ["mean", "low", "high", "lift", "lift_low", "lift_high", "verdict"]
    verdicts = [("Control", "unclear"), ("B", "worse"), ("C", "better"), ("D", "unclear")]
    assert list(found["verdict"].items()) == verdicts
    assert found["lift"].to_dict() == pytest.approx((means - means["Control"]).to_dict())
    assert found["low"]["C"] < 0.3 < found["high"]["C"] < found["low"]["C"] + 0.1
    pd.testing.assert_frame_equal(compare_arms(table.sort_values("Variant"), "control"), found)


def test_revenue_in_any_unit():
    table = export({"A": 0.05, "B": 0.1}, 20_000)
    revenue = table.pop("Converted") * np.random.default_rng(1).lognormal(3, 1, len(table))
    euros, cents = (compare_arms(table.assign(revenue=revenue * unit)) for unit in (1, 100))
    assert 0 < euros["lift_low"]["B"] < 0.05 * np.exp(3.5) < euros["lift_high"]["B"]
    assert cents["lift_low"]["B"] == pytest.approx(100 * euros["lift_low"]["B"])


@pytest.mark.parametrize("is_logged", [True, False])
def test_a_logger_that_gives_one_arm_the_keen_users_fools_nobody(is_logged):
    rng = np.random.default_rng(0)
    is_keen = rng.random(20_000) < 0.5
    agrees, clicks = rng.random(20_000) < 0.9, rng.random(20_000) < np.where(is_keen, 0.5, 0.1)
    log = Log(
        is_keen if is_logged else None, 1 * (is_keen == agrees), clicks, np.where(agrees, 0.9, 0.1)
    )
    assert compare_arms(log, weighted=False)["verdict"][1] == "better"
    found = compare_arms(log)
    assert found["verdict"][1] == "unclear"
    assert found["mean"].tolist() == pytest.approx([0.3, 0.3], abs=0.03)
    nearly_never = Log(is_keen, 1 * is_keen, clicks, 1 - 1e-9 * (1 + is_keen) - 0.01 * agrees)
    assert compare_arms(nearly_never)["verdict"][1] == "unclear"


@pytest.mark.parametrize("weighted", [False, True])
def test_each_lift_is_that_of_the_rounds_that_offer_both_arms(weighted):
    rng = np.random.default_rng(0)
    available = rng.random((2000, 6)) < [0.6, 0.6, 0.6, 0.6, 1, 0]
    arms, rewards = (available * rng.random((2000, 6))).argmax(axis=1), rng.random(2000)
    log = Log(None, arms, rewards, 1 / available.sum(axis=1), available=available)
    found, weights = compare_arms(log, weighted=weighted), available.sum(axis=1) ** weighted
    for arm in range(1, 5):
        both = weights * available[:, 0] * available[:, arm]
        own, control = (np.average(rewards, weights=both * (arms == a)) for a in (arm, 0))
        assert found["lift"][arm] == pytest.approx(own - control)
    assert compare_arms(log, 5, weighted=weighted)["lift"].isna().sum() == 5


def test_arms_are_compared_where_both_were_available():
    rng = np.random.default_rng(0)
    is_sale = np.arange(8000) < 4000
    arms, clicks = rng.integers(2 + is_sale), rng.random(8000) < np.where(is_sale, 0.5, 0.1)
    available = np.c_[np.ones((8000, 2)), is_sale, np.zeros(8000)]
    found = compare_arms(Log(None, arms, clicks, 1 / (2 + is_sale), available=available))
    assert (found["verdict"] == "unclear").all() and abs(found["lift"][2]) < 0.05
    assert (found["low"][3], found["high"][3]) == (0, 1)


def test_the_sequence_of_evaluate_decides_an_ab_test():
    table = export({0: 0.05, 1: 0.065}, 30_000)
    log = Log(None, table["Variant"], table["Converted"], 0.5)
    gain = evaluate(log, [0, 1], "ips", baseline=[1, 0], interval="sequence")
    assert 0 < gain.low < 0.015 < gain.high


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"arm": ["a", "a"], "click": [0, 1]}, {}, "nothing to compare"),
        ({"arm": ["a", "b"], "click": [50, 65]}, {}, "a row for each visitor"),
        ({"arm": ["a", "b"], "click": [0, 1]}, {"control": "c"}, "not among the arms: a, b"),
        ({"arm": ["a", "b"], "click": [0, 1]}, {"weighted": True}, "needs the propensities"),
    ],
)
def test_bad_input_is_refused(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        compare_arms(table, **options)


def test_weighted_must_be_true_or_false():
    log = Log(actions=[0, 1], rewards=[1, 0], probabilities=[0.5, 0.5])
    with pytest.raises(ValueError, match="weighted must be True or False"):
        compare_arms(log, weighted="no")


def test_the_command(tmp_path):
    export({"A": 0.1, "$5 off [b]": 0.3}, 2000).to_csv(tmp_path / "test.csv", sep=";", index=False)
    arguments = ["compare", str(tmp_path / "test.csv"), "--control", "a", "--out", str(tmp_path)]
    assert "Better than A: $5 off [b]." in CliRunner().invoke(app, arguments).output
    assert pd.read_csv(tmp_path / "comparison.csv")["verdict"].tolist() == ["unclear", "better"]
    assert (tmp_path / "comparison.png").stat().st_size
    assert "--force" in str(CliRunner().invoke(app, arguments).exception)


def test_the_rows_of_a_visitor_who_keeps_one_arm_count_together():
    def widths(table):
        found = compare_arms(table)
        return found["lift_high"]["B"] - found["lift_low"]["B"]

    once = export({"A": 0.3, "B": 0.3}, 400)
    again = once.loc[once.index.repeat(25)].reset_index(drop=True)  # copies add no evidence
    assert widths(again) == pytest.approx(widths(once), 0.05)
    assert widths(again.assign(propensity=0.5)) == pytest.approx(widths(once), 0.05)
    redrawn = export({"A": 0.3, "B": 0.3}, 10_000)
    assert widths(redrawn.assign(Visitor=redrawn.index % 400)) == widths(redrawn)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_saved_log_keeps_its_visitors(suffix, tmp_path):
    once = export({"A": 0.3, "B": 0.3}, 400).assign(propensity=0.5)
    log = read_log(once.loc[once.index.repeat(25)].reset_index(drop=True), context=[])
    log.save(path := tmp_path / f"log.{suffix}")
    assert compare_arms(path).equals(compare_arms(log))
    assert not read_log(path).feature_columns().size


def test_visitors_count_together_where_the_split_differs_by_country():
    rng = np.random.default_rng(0)
    share = rng.choice([0.2, 0.7], 600)
    is_b = rng.random(600) < share
    once = pd.DataFrame(
        {
            "user_id": np.arange(600),
            "country": np.where(share > 0.5, "fr", "de"),
            "arm": np.where(is_b, "B", "A"),
            "propensity": np.where(is_b, share, 1 - share),
            "click": rng.integers(2, size=600),
        }
    )
    again = compare_arms(once.loc[once.index.repeat(20)].reset_index(drop=True))
    assert again["lift_low"]["B"] == pytest.approx(compare_arms(once)["lift_low"]["B"], abs=0.01)


@pytest.mark.parametrize("name", ["account_id", "uid", "anonymousId"])
def test_rows_count_together_by_the_column_for_which_the_arm_was_drawn(name):
    once = export({"A": 0.3, "B": 0.3}, 400).rename(columns={"Visitor": name})
    again = once.loc[once.index.repeat(24)].reset_index(drop=True)
    rows = again.index
    again = again.assign(cookie=rows, device_id=rows // 4, customer=rows // 240)
    assert compare_arms(again)["lift_low"]["B"] == pytest.approx(
        compare_arms(once)["lift_low"]["B"], abs=0.01
    )


@pytest.mark.parametrize(
    "column",
    [
        {"sessions": np.arange(400) % 30 / 10 + 1},
        {"users": np.arange(400)},
        {"Visits": 1, "VISITS": 2},
        {"user": [{"age": 30}] * 400},
        {"visits": [["a", "b"]] * 400},
    ],
)
def test_a_column_that_only_has_the_name_of_a_total_or_a_visitor_is_ignored(column):
    table = pd.DataFrame({"variant": ["A", "B"] * 200, "revenue": np.arange(400) % 7, "p": 0.5})
    assert compare_arms(table.assign(**column), context=[]).equals(compare_arms(table))


def test_a_column_of_dicts_is_named_in_the_error():
    table = {"variant": ["A", "B"], "click": 1, "p": 0.5, "profile": [None, {"age": 30}]}
    with pytest.raises(ValueError, match="column 'profile' holds lists or objects"):
        compare_arms(table)


@pytest.mark.parametrize("column", ["Visitors", "sessions", "Total users", "exposures"])
def test_daily_totals_are_refused(column, tmp_path):
    days = pd.DataFrame({"variant": ["A", "B"] * 14, column: [900, 100] * 14})
    days["converted"] = [45, 9] * 14  # B is better, and has the lower totals
    days.to_csv(tmp_path / "days.csv", index=False)
    for source in days, days.assign(propensity=0.5), tmp_path / "days.csv":
        with pytest.raises(ValueError, match="a row adds up many visitors"):
            compare_arms(source)
    assert len(compare_arms(days.assign(user_id=range(28)))) == 2
    assert len(compare_arms(days.assign(**{column: 3}))) == 2
