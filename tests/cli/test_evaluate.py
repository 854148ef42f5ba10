import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cbgym import load_agent, read_log
from cbgym.agents import LinUCB
from cbgym.cli import app

MEMORISER = """
class Memoriser:
    def __init__(self, observation_space, action_space, seed=None):
        self.best = {}

    def act(self, context):
        return self.best.get(context.tobytes(), 1)

    def update(self, context, arm, reward):
        self.best[context.tobytes()] = arm if reward else 3 - arm
"""


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Arms 1 and 2. Arm 2 is right where x is positive; `luck` is a fair coin."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x, arms, luck = rng.uniform(-1, 1, 2000), *rng.integers(2, size=(2, 2000))
    table = pd.DataFrame(
        {"Arm": arms + 1, "Click": arms == (x > 0), "p": 0.5, "x": x, "luck": luck}
    )
    table.to_csv("log.csv", index=False)


def command(*arguments):
    result = CliRunner().invoke(
        app, ["evaluate", "log.csv", "--out", "out", *arguments], catch_exceptions=False
    )
    return result.output, pd.read_csv("out/evaluation.csv", index_col="agent")


@pytest.mark.parametrize(("estimator", "rounds"), [("dr", "1,000"), ("replay", "2,000")])
def test_it_ranks_agents_and_plots_them(tmp_path, estimator, rounds):
    output, table = command("--agents", "uniform,linucb", "--estimator", estimator)
    assert f"{estimator} on {rounds} rounds" in output and "Warning" not in output
    assert table.index[0] == "linucb" and table.gain_low["linucb"] > 0.35
    assert table.low["uniform"] < 0.5 < table.high["uniform"]
    assert (tmp_path / "out/evaluation.png").read_bytes().startswith(b"\x89PNG")


def test_an_agent_is_not_scored_on_the_rows_that_it_learned_from(tmp_path):
    (tmp_path / "mine.py").write_text(MEMORISER)
    _, table = command("--agents", "mine.py", "--reward", "luck", "--estimator", "ips")
    assert table.high["mine.py"] < 0.6  # on its own rows, IPS would give it 1


def test_a_saved_agent_is_scored_as_it_is():
    log = read_log("log.csv")
    agent = LinUCB(log.observation_space, log.action_space, alpha=0)
    agent.update(log.contexts[0] * 0, 1, 1.0)
    agent.save("agent.npz")
    output, table = command("--agents", "agent.npz")
    assert "on 2,000 rounds" in output and table.value["agent.npz"] == pytest.approx(0.5, abs=0.04)


def test_earlier_results_are_kept_unless_forced():
    command("--agents", "uniform")
    with pytest.raises(ValueError, match="--force"):
        command("--agents", "linucb")
    assert "linucb" in command("--agents", "linucb", "--force")[1].index


def test_masks_come_from_the_log_and_not_from_the_scored_rows():
    rng = np.random.default_rng(0)
    menus = np.array([rng.choice(2000, 20, replace=False) for _ in range(3000)])
    lists = ["|".join(map(str, menu)) for menu in menus]
    table = {"item": menus[:, 0], "click": np.arange(3000) % 2, "p": 0.05, "available": lists}
    pd.DataFrame(table).to_csv("log.csv", index=False)
    output, table = command("--agents", "uniform", "--estimator", "ips")
    assert table.value["uniform"] == pytest.approx(table.value["(logger)"])
    assert "Warning" not in output


def test_a_lucky_agent_is_neither_first_nor_saved(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.read_csv("log.csv").assign(Click=rng.random(2000) < 0.01)
    table.to_csv("log.csv", index=False)
    output, table = command("--agents", "linucb,linucb:alpha=0,uniform")
    assert table.value.idxmax() != "(logger)" == table.index[0]
    assert "No agent is shown to beat the logger" in output
    with pytest.raises(ValueError, match="no winner"):
        command("--agents", "uniform", "--force", "--save", "best.npz")
    assert not (tmp_path / "best.npz").exists()


def test_the_winner_is_fitted_to_the_whole_log_and_saved(tmp_path):
    (tmp_path / "items.csv").write_text("Arm,colour\n1,red\n2,blue\n")
    options = "--agents", "uniform,bandit", "--arm-features", "items.csv", "--save", "best.npz"
    output, table = command(*options)
    assert "Best: bandit" in output and table.verdict["bandit"] == "better"
    bandit = load_agent("best.npz")
    assert "2,000 rounds" in repr(bandit) and bandit.offer().arms[0].features == [("colour=red", 1)]
    assert bandit.score_offer({"x": 0.8}, bandit.offer())[0][1] > 0.9
    with pytest.raises(ValueError, match=r"best\.npz exists"):
        CliRunner().invoke(app, ["evaluate", "log.csv", *options], catch_exceptions=False)


def test_an_agent_that_learned_every_round_is_named_and_the_others_are_scored():
    log = read_log("log.csv")
    LinUCB(log.observation_space, log.action_space).fit(log).save("all.npz")
    output, table = command("--agents", "all.npz,uniform")
    assert "Not scored, all.npz: the agent was fitted to all" in output
    assert set(table.index) == {"(logger)", "uniform"}
    alone = CliRunner().invoke(app, ["evaluate", "log.csv", "--agents", "all.npz"])
    assert (alone.exit_code, alone.output[:10]) == (0, "Not scored")
