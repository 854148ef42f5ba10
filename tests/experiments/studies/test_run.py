import functools
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from joblib.externals import loky
from study_stress import stress

import cbgym
from cbgym.cli import main

run_study = functools.partial(cbgym.run_study, out="out", n_jobs=1, report=False)


def finals(results):
    return {label: regret[:, -1].tolist() for label, regret in results["coins"].regret.items()}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*.*")}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_study_gives_the_numbers_of_run(home, numbers, n_jobs):
    def wrapped(**kwargs):
        return gym.wrappers.TransformReward(gym.make("LinearContextual-v0", **kwargs), abs)

    grid = {"id": "LinearContextual-v0", "grid": {"n_arms": [2, 4]}, "fresh_instances": True}
    study = {
        "environments": [grid, wrapped],
        "agents": [{"name": "linucb", "grid": {"alpha": np.array([0.5, 2])}}],
        "rounds": 150,
        "seeds": [7, 3, 11],
    }
    run = functools.partial(
        cbgym.run, agents="linucb:alpha=0.5,linucb:alpha=2.0", rounds=150, seeds=[7, 3, 11]
    )
    expected = {
        f"{grid['id']}:n_arms={n}": run(grid["id"], env_kwargs={"n_arms": n}, fresh_instances=True)
        for n in (2, 4)
    } | {"wrapped": run(wrapped)}
    for results in (run_study(study, n_jobs=n_jobs), cbgym.load_results("out")):
        assert list(results) == list(expected)
        for env, right in expected.items():
            for label, curves in right.runs.items():
                assert numbers(results[env].runs[label]) == numbers(curves)


COMPILED = """
import cbgym
from cbgym.compiled import Greedy, compiled, state

@compiled
def distance(a, b=0):
    return abs(a - b)

@state
class Near(Greedy):
    goal: int
    def closeness(self, arm):
        return -distance(arm, self.goal)
    def scores(self, x, out):
        for arm in range(len(out)):
            out[arm] = self.closeness(arm) - distance(0)
    def learn(self, x, arm, reward, probability, rng):
        pass

class Mine(cbgym.Agent):
    def __init__(self, observation_space, action_space, *, seed=None):
        super().__init__(observation_space, action_space, seed=seed)
        self.policy = Near(1)
"""


def test_a_users_compiled_agent_reaches_a_worker(study, home):
    (home / "fast.py").write_text(COMPILED)
    results = run_study(study("fast.py", seeds=1), n_jobs=2)
    assert not results.failures
    assert finals(results) == {"fast.py": [25]}


def test_metrics_are_stored_resumed_and_part_of_the_settings(study, home):
    (home / "measure.py").write_text("def total(agent, env): return agent.seed + env.clock")
    other = {"id": "FourArmedBernoulli-v0", "metrics": {}}
    plan = study("mine.py:Stubborn", metrics={"total": "measure.py:total"}, checkpoints=2)
    plan["environments"].append(other)
    run_study(plan, seeds=1)
    run_study(plan, seeds=2)
    coins, plain = cbgym.load_results("out").values()
    assert coins.metrics["total"]["mine.py:Stubborn"].tolist() == [[50, 100], [51, 101]]
    assert (plain.metrics, (plain.seconds["mine.py:Stubborn"] > 0).tolist()) == ({}, [True, True])
    (home / "measure.py").write_text("def total(agent, env): return 0")
    with pytest.raises(FileExistsError, match="on coins"):
        run_study(plan, seeds=2)


def test_only_missing_runs_are_played(study, started):
    run_study(study("mine.py:Stubborn"))
    run_study(study("mine.py:Stubborn"))
    assert len(started()) == 3
    results = run_study(study("mine.py:Stubborn"), seeds=4, agents={"b": "mine.py:Stubborn:arm=1"})
    assert finals(results) == {"mine.py:Stubborn": [50] * 4, "b": [25] * 4}
    assert [run[:2] for run in started()[3:]] == [(0, 3), (1, 0), (1, 1), (1, 2), (1, 3)]


def test_changed_code_is_played_again_and_only_when_forced(study, home):
    both, code = study("mine.py:Stubborn", "ucb"), home / "mine.py"
    run_study(both)
    code.write_text("# A comment changes nothing.\n" + code.read_text())
    run_study(both)
    code.write_text(code.read_text().replace("return arm", "return arm + 1"))
    before = contents("out")
    with pytest.raises(FileExistsError, match=r"versions: mine.py:Stubborn on coins\. .*--force"):
        run_study(both)
    assert contents("out") == before
    assert finals(run_study(both, force=True))["mine.py:Stubborn"] == [25] * 3


@pytest.mark.parametrize(
    "change",
    [
        {"rounds": 101},
        {"seeds": 2},
        {"checkpoints": 5},
        {"realised": True},
        {"regret": "fixed-arm"},
        {"delay": 1},
        {"agents": {"a": "mine.py:Stubborn:arm=1"}},
        {"environments": {"coins": {"id": "BernoulliBandit-v0", "parameters": {"means": [0, 1]}}}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_changed_settings_never_reuse_runs(study, numbers, change):
    first = study(agents={"a": "mine.py:Stubborn"})
    run_study(first)
    with pytest.raises(FileExistsError, match="a on coins"):
        run_study(first | change)
    forced, fresh = run_study(first | change, force=True), run_study(first | change, out="new")
    assert numbers(forced["coins"].runs["a"]) == numbers(fresh["coins"].runs["a"])


def test_a_changed_table_is_a_changed_setting(study, home):
    table = {"id": "Classification-v0", "parameters": {"path": "t.csv", "label": "y"}}
    (home / "t.csv").write_text("x,y\n1,a\n2,b\n3,b\n")
    run_study(study("mine.py:Stubborn", environments=[table]))
    (home / "t.csv").write_text("x,y\n1,a\n2,a\n3,b\n")
    with pytest.raises(FileExistsError, match="other settings"):
        run_study(study("mine.py:Stubborn", environments=[table]))


READER = """
from pathlib import Path
import pyarrow
from mine import Stubborn

class Reader(Stubborn):
    def act(self, context):
        with open("notes.txt", "a") as notes:
            notes.write("played")
        return int({})
"""


@pytest.mark.parametrize(
    "reading",
    [
        "open('arm.txt').read()",
        "Path(__file__).resolve().with_name(f'{\"arm\"}.txt').read_text()",
        "pyarrow.memory_map('arm.txt').read()",  # which Python's `open` never sees
    ],
)
def test_a_file_that_an_agents_code_opens_is_watched(study, home, reading):
    (home / "reader.py").write_text(READER.format(reading))
    (home / "arm.txt").write_text("0")
    (home / "notes.txt").write_text("The agent's own output is not watched.")
    both = study("reader.py", "mine.py:Stubborn")
    try:
        assert finals(run_study(both)) == finals(run_study(both))
        (home / "arm.txt").write_text("1")
        with pytest.raises(FileExistsError, match=r"reader.py on coins\. \S*arm.txt has changed"):
            run_study(both)
        assert finals(run_study(both, force=True))["reader.py"] == [25] * 3
    finally:
        del sys.modules["mine"]


def test_other_files_and_other_writers_are_respected(study, home):
    (home / "out").mkdir()
    (home / "out/summary.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="in the way"):
        run_study(study("ucb"))
    with filelock.FileLock("out/.lock"), pytest.raises(OSError, match="another study"):
        run_study(study("ucb"), force=True)
    assert (home / "out/summary.csv").read_text() == "mine"


def test_a_failing_agent_is_reported_and_its_fix_needs_no_force(study, home):
    both = study("mine.py:Faulty", "mine.py:Stubborn:arm=1")
    run_study(both)
    results = cbgym.load_results("out")
    assert finals(results) == {"mine.py:Stubborn:arm=1": [25] * 3}
    traceback = results.failures["coins", "mine.py:Faulty"]
    assert all(part in traceback for part in ("seed 1", "1 / (self.seed", "ZeroDivisionError"))
    (home / "mine.py").write_text((home / "mine.py").read_text().replace("seed - 1", "seed + 1"))
    assert finals(run_study(both))["mine.py:Faulty"] == [50] * 3


def test_an_agent_that_crashes_its_process_fails_alone(study):
    grid = {"name": "mine.py:Crashing", "label": "c", "grid": {"arm": [0, 1, 2]}}
    results = run_study(study(grid, seeds=1), n_jobs=2)
    assert finals(results) == {"c:arm=0": [50], "c:arm=2": [0]}
    assert "process died" in results.failures["coins", "c:arm=1"]


def test_a_study_resumes_whichever_change_to_its_folder_was_the_last(study, monkeypatch):
    class Killed(BaseException):
        pass

    def mortal(method, lives):
        def call(*arguments, **options):
            if next(lives) <= 0:
                raise Killed
            return method(*arguments, **options)

        return call

    both = study("mine.py:Stubborn", "mine.py:Stubborn:arm=1")
    for step in itertools.count():
        out, lives = f"out-{step}", itertools.count(step, -1)
        run_study(both, out=out, seeds=2)
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, mortal(getattr(Path, name), lives))
            try:
                run_study(both, out=out)
                break
            except Killed:
                pass
        assert all(len(runs) >= 2 for runs in finals(cbgym.load_results(out)).values())
        results = run_study(both, out=out)
        assert list(finals(results).values()) == [[50] * 3, [25] * 3]
        assert [c.pulls[-1].sum() for c in results["coins"].runs.values()] == [300, 300]
        assert len(os.listdir(f"{out}/runs")) == 1
    assert step > 10


def test_a_study_killed_at_random_moments_ends_with_the_same_numbers(home):
    assert stress(home, 2, seed=1) >= 1


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_stops_runs_in_flight_and_keeps_the_rest(home, started, wait_for, jobs):
    agents = ["mine.py:Stubborn:pause=0.3", "mine.py:Stubborn:arm=1:pause=1000"]
    text = f"environments = ['BernoulliBandit-v0']\nrounds = 10\nseeds = 2\nagents = {agents}"
    (home / "s.toml").write_text(text)
    command = [sys.executable, "-m", "cbgym", "study", "s.toml", "--jobs", jobs]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's & ignores it
    with subprocess.Popen(command, start_new_session=True, preexec_fn=heed, **pipes) as process:
        try:
            wait_for(lambda: sum(arm for arm, _, _ in started()) == int(jobs))
        finally:
            os.killpg(process.pid, signal.SIGINT)
        try:
            output = process.communicate(timeout=100)[0]  # it ends only once the workers have
        finally:
            process.kill()
    assert process.returncode == 130
    assert (
        output.strip()
        == "Stopped. Finished runs are kept in s-results, and the same command resumes."
    )
    assert cbgym.load_results("s-results").summary().seeds.tolist() == [2]


def test_ctrl_c_just_as_a_batch_is_handed_over_stops_its_worker(
    study, monkeypatch, started, wait_for
):
    submit, futures = loky.ProcessPoolExecutor.submit, []

    def interrupted(*arguments):
        futures.append(submit(*arguments))
        wait_for(started)
        raise KeyboardInterrupt

    monkeypatch.setattr(loky.ProcessPoolExecutor, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_study(study("mine.py:Stubborn:pause=20"), out="out", n_jobs=2)
    assert "kill_workers" in str(futures[0].exception(timeout=10))


def test_the_command_scores_reports_and_names_failures(home, monkeypatch, capsys):
    (home / "s.toml").write_text(
        """
        rounds = 100
        agents = [{ name = "mine.py:Stubborn:arm=2", label = "=[b]best" }]
        [[environments]]
        id = "BernoulliBandit-v0"
        kind = "@coins"
        parameters.means = [0.25, 0.5, 0.75]
        """
    )
    line = "cbgym study s.toml --jobs 1 --seeds 2 --agents mine.py:Faulty"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit) as stop:
        main()
    printed = capsys.readouterr()
    assert stop.value.code == 1
    assert ["=[b]best", "1.00"] in map(str.split, printed.out.splitlines())
    assert "Failed: mine.py:Faulty on BernoulliBandit-v0\nWith seed 1:\nTraceback" in printed.err
    scores = pd.read_csv("s-results/scores.csv", index_col="agent")["'@coins"]
    assert scores.dropna().to_dict() == {"'=[b]best": 1, "uniform": 0}
    assert pd.read_csv("s-results/summary.csv").agent[0] == "'=[b]best"
    assert "ZeroDivisionError" in (home / "s-results/report.html").read_text()
    manifest = json.loads((home / "s-results/results.json").read_text())
    assert manifest["packages"]["numpy"] == np.__version__
    settings = manifest["environments"]["BernoulliBandit-v0"]["settings"]
    assert settings["env_kwargs"] == {"means": [0.25, 0.5, 0.75]}
