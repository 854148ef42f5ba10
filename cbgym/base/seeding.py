"""Random streams that are independent even when they are given the same seed."""

import contextlib
import functools
import zlib
from collections.abc import Iterator

import numpy as np

from cbgym.base.arguments import whole
from cbgym.base.seed_batch import seed_sequence


def generator(seed: int | None, purpose: str) -> np.random.Generator:
    """The stream for one `purpose` under `seed`; a seed of None takes fresh entropy."""
    return np.random.Generator(bits(seed, purpose))


def bits(seed: int | None, purpose: str) -> np.random.SFC64:
    """The source of that stream."""
    entropy = None if seed is None else whole("seed", seed, low=0)
    return np.random.SFC64(seed_sequence(entropy, key_of(purpose)))


@functools.cache
def key_of(purpose: str) -> int:
    """The spawn key of the streams for this purpose."""
    return zlib.crc32(purpose.encode())


def first_draw(seed: int) -> int:
    """The first raw number from an environment's `np_random`, after `reset(seed=seed)`."""
    return int(np.random.PCG64(seed_sequence(seed)).random_raw())


def instance_rng(instance_seed: int) -> np.random.Generator:
    """The stream from which a problem draws its hidden parameters."""
    return generator(whole("instance_seed", instance_seed, low=0), "instance")


@contextlib.contextmanager
def rewinding(rng: np.random.Generator) -> Iterator[None]:
    """Afterwards the stream is where it was."""
    before = rng.bit_generator.state
    try:
        yield
    finally:
        rng.bit_generator.state = before
