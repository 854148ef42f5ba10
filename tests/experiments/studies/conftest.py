import sys

import pytest

AGENTS = """
import os, time
from pathlib import Path

def favourite(arm):
    return arm

class Stubborn:
    "Plays one arm, and notes each run that it starts in the file `diary`."
    def __init__(self, observation_space, action_space, *, seed=None, arm=0, pause=0):
        self.arm, self.seed, self.pause, self.fresh = arm, seed, pause, True
    def act(self, context):
        if self.fresh:
            self.fresh = False
            with Path(__file__).with_name("diary").open("a") as diary:
                print(self.arm, self.seed, os.getpid(), file=diary)
            time.sleep(self.pause)
        return favourite(self.arm)
    def update(self, context, arm, reward):
        pass

class Faulty(Stubborn):
    def update(self, context, arm, reward):
        return 1 / (self.seed - 1)

class Crashing(Stubborn):
    def update(self, context, arm, reward):
        if arm == 1:
            os._exit(9)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The working folder, which holds the agents in `mine.py`."""
    (tmp_path / "mine.py").write_text(AGENTS)
    (tmp_path / "diary").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


@pytest.fixture
def study(home):
    """Makes a study in which arms 0, 1 and 2 have a regret of 50, 25 and 0."""
    env = {"id": "BernoulliBandit-v0", "label": "coins", "parameters": {"means": [0.25, 0.5, 0.75]}}
    return lambda *agents, **more: (
        {"environments": [env], "agents": list(agents), "rounds": 100, "seeds": 3} | more
    )


@pytest.fixture
def started(home):
    """Gives the arm, seed and process of each run that has started."""
    return lambda: [
        tuple(map(int, line.split())) for line in (home / "diary").read_text().splitlines()
    ]


@pytest.fixture
def numbers():
    """Gives all that must be the same whenever an agent's runs are played: not their times."""
    tables = "regret", "reward", "optimal", "pulls"
    return lambda curves: (curves.seeds, *(getattr(curves, name).tolist() for name in tables))
