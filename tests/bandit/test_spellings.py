"""A request means the same as a row of the CSV file that the bandit was fitted to."""

import numpy as np
import pandas as pd
import pytest

import cbgym


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("member", [True, False]),
        ("member", [True, False, None]),
        ("member", ["Yes", "No"]),
        ("zip", ["01234", "09876"]),
        ("price", ["-1.5", "20.25"]),
        ("seen", ["2024-03-31T10:00:00Z", "2024-04-01 18:30"]),
    ],
)
def test_a_value_means_what_it_did_in_the_file(column, values, tmp_path):
    rng = np.random.default_rng(0)
    kinds, arms = rng.integers(len(values), size=2000), rng.integers(3, size=2000)
    names = np.array(["tea", "coffee", "water"])
    # Water is second best for every user, and best on average.
    chance = np.where(arms == 2, 0.7, np.where(arms == np.minimum(kinds, 1), 0.9, 0.0))
    table = pd.DataFrame({column: np.array(values, object)[kinds], "arm": names[arms]})
    table.assign(reward=1 * (rng.random(2000) < chance)).to_csv(tmp_path / "log.csv", index=False)
    log = cbgym.read_log(tmp_path / "log.csv", probability=1 / 3)
    bandit = cbgym.Bandit(seed=0).fit(log)
    assert [bandit.recommend({column: value}) for value in values[:2]] == ["tea", "coffee"]
    assert len(log.contexts) == 2000
    assert not bandit.missing({column: values[0]})


def test_a_whole_number_sent_as_text_gets_the_numbers_trend():
    rng = np.random.default_rng(0)
    users, arms = pd.DataFrame({"age": 2 * rng.integers(10, 40, 2000)}), rng.integers(2, size=2000)
    bandit = cbgym.Bandit(["tea", "coffee"], seed=0)
    bandit.update(users, np.array(["tea", "coffee"])[arms], arms == (users["age"] > 50))
    assert [bandit.recommend({"age": age}) for age in ("21", "77")] == ["tea", "coffee"]


def test_words_that_are_read_as_numbers_keep_their_names():
    bandit = cbgym.Bandit(["tea"])
    for user in [{"member": "yes", "country": "NO"}, {"member": "no", "country": "SE"}] * 10:
        bandit.update(user, "tea", user["member"] == "yes")
    assert {"member=yes", "member=no", "country=NO"} <= set(bandit.explain()["user_feature"])


def test_a_word_is_the_same_however_its_accents_are_stored():
    bandit = cbgym.Bandit(["tea", "coffee"], seed=0)
    bandit.update(pd.DataFrame({"place": ["caf\u00e9 one"] * 50}), ["coffee"] * 50, [1] * 50)
    users = [{"place": f"{word} two"} for word in ("caf\u00e9", "cafe\u0301", "shop")]
    composed, split, other = bandit.expected_rewards(users, bandit.offer())[:, 1]
    assert composed == split != other
