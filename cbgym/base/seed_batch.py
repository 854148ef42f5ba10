"""NumPy's `SeedSequence` for many seeds at once, since making one costs as much as 500 rounds.

NumPy keeps this hash the same in every version, and a test compares the two.
"""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

Words = NDArray[Any]

_POOL = 4  # words of 32 bits
_STATE = 4  # words of 64 bits: what PCG64 needs, and one more than SFC64
_in_use: contextvars.ContextVar["SeedBatch | None"] = contextvars.ContextVar("seeds", default=None)


def seed_sequence(seed: int | None, *key: int) -> Any:
    """`SeedSequence(seed, spawn_key=key)`, or its equal from the batch in use."""
    if (batch := _in_use.get()) and seed is not None and (row := batch.rows.get(seed)) is not None:
        return _Hashed(seed, key, batch.states(key)[row])
    return np.random.SeedSequence(seed, spawn_key=key)


def seed_states(seeds: list[int], *key: int) -> Words:
    """The first words of each seed's sequence, as its row. The seeds must be below 2⁶⁴."""
    batch = _in_use.get() or SeedBatch(seeds)
    return batch.states(key)[[batch.rows[seed] for seed in seeds]]


class SeedBatch:
    """Seeds that will soon be needed. The first request for a key hashes all of them."""

    def __init__(self, seeds: Iterable[int]) -> None:
        small = [seed for seed in seeds if seed < 2**64]
        self._seeds = np.array(small, np.uint64)
        self.rows = dict(zip(small, itertools.count()))
        self._states: dict[tuple[int, ...], Words] = {}

    def states(self, key: tuple[int, ...]) -> Words:
        """A row for each seed."""
        if key not in self._states:
            self._states[key] = _hash(self._seeds, key)
        return self._states[key]

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)


class _Hashed(ISpawnableSeedSequence):
    """A seed sequence whose first words are known. For anything else it makes the real one."""

    _real: np.random.SeedSequence | None = None

    def __init__(self, seed: int, key: tuple[int, ...], state: Words) -> None:
        self._seed, self._key, self._state = seed, key, state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Words:
        if dtype is np.uint64 and n_words <= _STATE:
            return self._state[:n_words]
        return self._sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence().spawn(n_children)

    def _sequence(self) -> np.random.SeedSequence:
        self._real = self._real or np.random.SeedSequence(self._seed, spawn_key=self._key)
        return self._real


def _hash(seeds: Words, key: tuple[int, ...]) -> Words:
    """`SeedSequence(seed, spawn_key=key).generate_state(4, np.uint64)` for each seed."""
    words = np.zeros((_POOL + len(key), len(seeds)), np.uint32)
    words[0], words[1], words[_POOL:] = seeds & 0xFFFFFFFF, seeds >> 32, np.reshape(key, (-1, 1))
    scramble = _scrambler(0x43B0D7E5, 0x931E8875)
    for i in range(_POOL):
        words[i] = scramble(words[i])
    for source, target in itertools.product(range(len(words)), range(_POOL)):
        if source != target:
            mixed = 0xCA01F9DD * words[target] - 0x4973F715 * scramble(words[source])
            words[target] = mixed ^ mixed >> 16
    scramble = _scrambler(0x8B51F9DD, 0x58F38DED)
    halves = np.stack([scramble(words[i % _POOL]) for i in range(2 * _STATE)], 1, dtype=np.uint64)
    state: Words = halves[:, ::2] | halves[:, 1::2] << 32
    return state


def _scrambler(constant: int, factor: int) -> Callable[[Words], Words]:
    """A hash whose constant changes with each use."""

    def scramble(words: Words) -> Words:
        nonlocal constant
        words, constant = words ^ constant, constant * factor % 2**32
        words *= constant
        return words ^ words >> 16

    return scramble
