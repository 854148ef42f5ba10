"""Spaces that also tell an agent what it may know about the problem."""

import copy
import itertools
import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbgym.base.arguments import numbers, whole
from cbgym.base.arrays import Floats
from cbgym.problems.feature_maps import FeatureMap

Kind = Literal["none", "context", "arm-features", "advice", "hashed"]


class ContextSpace(gym.spaces.Box):
    """A flat float32 `Box` that says what its observations mean.

    Attributes:
        kind: `"none"`: there is no context, and the observation is a single 1. `"context"`: an
            ordinary context. `"arm-features"`: one feature vector per arm, end to end.
            `"advice"`: one distribution over the arms per expert, end to end. `"hashed"`: see
            `HashedSpace`.
        feature_map: The map under which mean rewards are linear, where one is known.
        reward_range: The lowest and highest reward, where the problem states them.
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        size: int,
        kind: Kind = "context",
        feature_map: FeatureMap | None = None,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        lows, highs = (np.full(size, bound, np.float32) for bound in (low, high))
        super().__init__(lows, highs, dtype=np.float32)
        self.kind, self.feature_map, self.reward_range = kind, feature_map, reward_range


@gym.spaces.flatten_space.register
def _flatten(space: ContextSpace) -> ContextSpace:
    """The space is flat already. A copy keeps its attributes under `FlattenObservation`."""
    return copy.deepcopy(space)


class HashedSpace(ContextSpace):
    """Named features of a context and of the available arms, which may differ in every round.

    An action is a slot: the position of an arm among this round's arms. An observation holds
    `slots + 1` running counts of features, the context's and then each arm's, followed by every
    feature as a pair (24-bit hash of its name, value), and then by zeros.

    Args:
        slots: The most arms that a round can have.
        capacity: The most features in a round, those of the context and all arms together.
        bits: An agent hashes context × arm features into 2^bits weights, which all slots share.

    >>> HashedSpace(slots=3, capacity=4).pack({"age": 30}, [{"id=a": 1}, {"id=b": 1}])[:4]
    array([1., 2., 3., 3.], dtype=float32)
    """

    def __init__(self, slots: int, capacity: int = 1024, bits: int = 18) -> None:
        self.slots, self.capacity = whole("slots", slots), whole("capacity", capacity)
        self.bits = whole("bits", bits)
        if self.bits > 28:
            raise ValueError(f"bits must be at most 28, got {bits}")
        largest = np.finfo(np.float32).max / 2  # so that the space's width is finite too
        super().__init__(-largest, largest, self.slots + 1 + 2 * self.capacity, "hashed")

    def pack(
        self, context: Mapping[str, float], arms: Sequence[Mapping[str, float]]
    ) -> NDArray[np.float32]:
        """The observation for these features, whatever their order. Give each arm at least one."""
        pairs = array("f")
        for features in (context, *arms):
            for name in sorted(features):
                pairs.extend((hash_name(name), features[name]))
        observation = np.zeros(self.shape, np.float32)
        self.write(len(context), map(len, arms), pairs.tobytes(), observation)
        return observation

    def write(self, shared: int, sizes: Iterable[int], pairs: bytes, out: NDArray[Any]) -> int:
        """Write the used part of an observation to the start of `out`, and return its length.

        Args:
            shared: The number of the context's features.
            sizes: The number of each arm's features.
            pairs: Every (hash, value) pair, as float32.
            out: The observation.
        """
        ends = list(itertools.accumulate(sizes, initial=shared))
        if len(ends) - 1 > self.slots or ends[-1] > self.capacity:
            raise ValueError(
                f"a round may have {self.slots} arms and {self.capacity} features in all, "
                f"got {len(ends) - 1} and {ends[-1]}"
            )
        first = self.slots + 1
        out[:first] = ends[-1]
        out[: len(ends)] = ends
        out[first : first + 2 * ends[-1]] = np.frombuffer(pairs, np.float32)
        return first + 2 * ends[-1]


class ListSpace(gym.spaces.MultiDiscrete):
    """The action space of a list: an arm for each slot, from the top down.

    Attributes:
        examination: For each slot, the chance that a user who gets that far looks at it. Where it
            is below 1, a reward of 0 may only mean that nobody looked.

    >>> ListSpace(n_arms=4, n_slots=2)
    MultiDiscrete([4 4])
    """

    def __init__(self, n_arms: int, n_slots: int, examination: ArrayLike | None = None) -> None:
        self.n_arms, self.n_slots = whole("n_arms", n_arms), whole("n_slots", n_slots)
        given = np.ones(n_slots) if examination is None else examination
        self.examination = checked_examination(given, n_slots)
        super().__init__(np.full(n_slots, n_arms))

    @classmethod
    def of(cls, space: Any) -> "ListSpace":
        """The space as a `ListSpace`. For a plain `MultiDiscrete`, every slot is always seen."""
        if isinstance(space, ListSpace):
            return space
        sizes = space.nvec if isinstance(space, gym.spaces.MultiDiscrete) else np.empty(())
        if sizes.ndim != 1 or len(set(sizes)) != 1 or space.start.any():
            raise ValueError(f"lists need MultiDiscrete([n_arms] * n_slots) actions, got {space!r}")
        return cls(sizes[0], len(sizes))


def checked_examination(examination: ArrayLike, n_slots: int) -> Floats:
    chances = numbers("examination", examination)
    if len(chances) != n_slots or not 0 < chances.min() <= chances.max() <= 1:
        raise ValueError(
            f"examination needs a chance above 0 and at most 1 for each of {n_slots} slots, "
            f"got {chances}"
        )
    if (np.diff(chances) > 0).any():
        raise ValueError(
            f"examination must not rise, got {chances}; number the slots from the most seen"
        )
    return chances


def count_arms(action_space: Any) -> int:
    """The number of arms in a space of single arms or of lists."""
    is_list = isinstance(action_space, gym.spaces.MultiDiscrete)
    return ListSpace.of(action_space).n_arms if is_list else int(action_space.n)


def hash_name(name: str) -> int:
    """A feature's name as 24 bits, which a float32 holds exactly."""
    return zlib.crc32(name.encode("utf-8", "surrogatepass")) >> 8


def kind_of(space: gym.Space[Any]) -> Kind:
    """What a space's observations mean. Those of a plain `Box` are ordinary contexts."""
    return space.kind if isinstance(space, ContextSpace) else "context"
