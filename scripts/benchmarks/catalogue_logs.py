"""The memory for logs of a large catalogue. Each job runs in a process of its own."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import cbgym

from .timing import Row, limit

ROUNDS, ITEMS, OFFERED, PART = 1_000_000, 20_000, 20, 100_000


def items() -> pd.DataFrame:
    rng, names = np.random.default_rng(0), [f"i{number}" for number in range(ITEMS)]
    kinds, brands = (np.arange(ITEMS) % 12).astype(str), rng.integers(150, size=ITEMS).astype(str)
    features = {"kind": np.char.add("k", kinds), "brand": np.char.add("b", brands)}
    return pd.DataFrame(features | {"price": rng.lognormal(3, 0.6, ITEMS).round(2)}, names)


def visits(seed: int) -> pa.Table:
    """Each visit has its own short list, from which one item is drawn evenly."""
    rng, names = np.random.default_rng(seed), pa.array(items().index)
    steps = rng.integers(1, ITEMS // OFFERED, (PART, OFFERED))
    menus = (rng.integers(ITEMS, size=(PART, 1)) + steps.cumsum(axis=1)) % ITEMS
    segment = rng.integers(6, size=PART)
    shown = menus[range(PART), rng.integers(OFFERED, size=PART)]
    columns = {
        "segment": np.char.add("s", segment.astype(str)),
        "city": np.char.add("t", (rng.zipf(1.3, PART) % 3000).astype(str)),
        "user": np.char.add("u", rng.integers(50_000, size=PART).astype(str)),
        "age": rng.integers(18, 75, PART),
        "item": names.take(shown),
        "click": rng.random(PART) < np.where(shown % 6 == segment, 0.1, 0.02),
        "propensity": np.full(PART, 1 / OFFERED),
        "available": pa.ListArray.from_arrays(
            np.arange(PART + 1) * OFFERED, names.take(menus.ravel())
        ),
    }
    return pa.table(columns)


def write(path: Path, rounds: int, seed: int) -> None:
    with pq.ParquetWriter(path, visits(0).schema) as file:
        for part in range(rounds // PART):
            file.write_table(visits(seed + part))


def fit_and_evaluate(path: Path, saved: Path) -> str:
    train, test = cbgym.read_log(path, arm_features=items()).split()
    bandit = cbgym.Bandit(seed=0).fit(train)
    bandit.save(saved)
    return str(cbgym.evaluate(test, bandit))


def score(path: Path, saved: Path) -> str:
    return str(cbgym.evaluate(cbgym.scan_log(path, arm_features=items()), cbgym.load_agent(saved)))


def measured(job: Callable[..., object], *arguments: object) -> tuple[float, str]:
    answer = job(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return peak, f"{answer}; {time.process_time():.0f} s"


def alone(job: Callable[..., object], *arguments: object) -> tuple[float, str]:
    """The peak memory in GB of a new process that does this job, with its answer and time."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, job, *arguments).result()


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        log, short, long, saved = (
            Path(folder, name) for name in ("log.parquet", "a.parquet", "b.parquet", "bandit.npz")
        )
        alone(write, log, ROUNDS, 0)
        peak, note = alone(fit_and_evaluate, log, saved)
        title = "Read, fit and evaluate 1M rounds over 20,000 items"
        yield limit(title, peak, 2, "GB")._replace(note=note)

        alone(write, short, 3 * PART, 100)
        alone(write, long, 12 * PART, 100)
        (small, _), (large, note) = alone(score, short, saved), alone(score, long, saved)
        title = "Score a Parquet log, 300,000 to 1,200,000 rounds: memory"
        yield limit(title, large / small, 1.1, "times")._replace(note=f"{large:.2f} GB; {note}")
