import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from cbgym.experiments.results import Results
from cbgym.results.curves import Curves

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the project."""
    if "CBGYM_DATA" not in os.environ:
        pytest.skip("set CBGYM_DATA to the folder of public data sets")
    return Path(os.environ["CBGYM_DATA"])


@pytest.fixture
def wait_for():
    """Waits until a function returns a true value."""

    def wait(condition):
        deadline = time.monotonic() + 200
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(scope="session")
def made_up():
    """Makes results of 100 rounds from each agent's final regrets, reached at a steady pace.

    Every agent earns 0.5 a round. It plays arm 0 for 40 rounds, and then the best arm, 1.
    """

    def make(finals, env="Made-up-v0", **fields):
        rounds, runs = np.arange(1, 101), {}
        for label, final in finals.items():
            n, pulls = len(final), np.stack([rounds.clip(0, 40), (rounds - 40).clip(0)], axis=1)
            reward, optimal = (np.tile(each, (n, 1)) for each in (rounds / 2, 1.0 * pulls[:, 1]))
            regret = np.outer(final, rounds / 100)
            runs[label] = Curves(list(range(n)), regret, reward, optimal, n * pulls)
        return Results(env, rounds, list(range(max(map(len, finals.values())))), runs, **fields)

    return make
