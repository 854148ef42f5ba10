"""Any class of agent as a learner, while new arms and features keep turning up."""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from cbgym.agent.learned import Arrays
from cbgym.bandit.learner import User
from cbgym.bandit.numbered import NumberedLearner, Round
from cbgym.bandit.offer import Arm
from cbgym.base.arguments import takes
from cbgym.base.arrays import Bools, Floats
from cbgym.features.encodings import LIMIT
from cbgym.features.hashed import ENTRY, ID, NUMBER, hash_row, join_rows, unpack_entries

HISTORY = 100_000  # the most rounds that are kept
MAX_CELLS = 1 << 25  # arms × features², which is the size of a linear agent
_FREE = 32  # this many features get a place in the context as soon as they are seen
_OFTEN = 10  # a later one must first be seen this many times
_RESCALED_AT = 8, 64, 512  # a number's scale is measured again after this many of its values

Key = tuple[int, float]  # a feature's key and, for an id, its value
Inputs = dict[Key, tuple[int, float, float]]  # each feature's place, centre and spread
Past = tuple[bytes, int, float, float | None]  # a user, an arm, a reward and a probability


class GrowingLearner(NumberedLearner):
    """An agent with spare arms and spare entries in its context. See `Learner`.

    When those run out, or a number's scale becomes known, a larger agent is built, and it learns
    the last `HISTORY` rounds again. Sizes double, so that happens seldom. Within a table of
    rounds, only the last such agent is taught.
    """

    def __init__(self, factory: Callable[..., Any], seed: int, agent: Any) -> None:
        self._factory, self._seed = factory, seed
        self._history: deque[Past] = deque(maxlen=HISTORY)
        self._counts: Counter[Key] = Counter()
        self._inputs: Inputs = {}
        self._unlearned: list[tuple[Inputs, list[Past]]] = []  # rounds, with their inputs
        self.places = {}
        self._adopt(agent)

    @classmethod
    def start(cls, factory: Callable[..., Any], seed: int, n_arms: int) -> Self:
        return cls(factory, seed, _build(factory, seed, 4, max(2, n_arms)))

    def reserve(self, arms: Sequence[Arm]) -> None:
        self._add_arms(arms)
        self._teach()

    def columns(self, seen: list[str]) -> list[str]:
        return [] if self.ignores_context else seen

    def share_of_unknown(self, known: Bools) -> float:
        return 1 / len(known)

    def context(self, user: User) -> Floats:
        return self._context(b"" if self.ignores_context else user.hashed, self._inputs)

    def probe(self, *names: str) -> Floats:
        x = np.zeros(self._width)
        for key, _, _ in _keys(hash_row([(name, 1.0) for name in names])):
            if key in self._inputs:
                x[self._inputs[key][0]] = 1.0
        return x

    def update(
        self, user: User, arm: Arm, reward: float, probability: float | None, position: int
    ) -> None:
        self.check(user, arm, probability)
        self.update_each([(user, arm, reward, probability)])

    def update_each(self, rounds: Iterable[Round]) -> None:
        for count, (user, arm, reward, probability) in enumerate(rounds, 1):
            if str(arm.name) not in self.places:
                self._add_arms([arm])
            hashed, place = b"" if self.ignores_context else user.hashed, self.places[str(arm.name)]
            self._history.append(past := (hashed, place, reward, probability))
            if self._add_inputs(hashed):
                width = self._width
                while width < len(self._inputs):
                    width *= 2
                width = min(width, max(self._most_inputs, self._width))
                self._start_again(width, self.adapter.n_arms)
            elif self._unlearned and self._unlearned[-1][0] is self._inputs:
                self._unlearned[-1][1].append(past)
            else:
                self._unlearned.append((self._inputs, [past]))
            if count % HISTORY == 0:
                self._teach()
        self._teach()

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = self.pack_agent()
        header |= {"kind": "growing", "seed": self._seed, "places": list(self.places)}
        arrays["starts"], arrays["entries"] = join_rows([hashed for hashed, *_ in self._history])
        arrays["rounds"] = np.array([rest for _, *rest in self._history], float).reshape(-1, 3)
        counts = [(*key, n) for key, n in self._counts.items()]
        arrays["counts"] = np.array(counts, float).reshape(-1, 3)
        arrays["inputs"] = np.array([k + v for k, v in self._inputs.items()], float).reshape(-1, 5)
        return header, arrays

    def restore(self, header: dict[str, Any], arrays: Arrays) -> Self:
        """Take over what `pack` described, apart from the agent."""
        self.places = {name: place for place, name in enumerate(header["places"])}
        starts, entries = arrays["starts"].tolist(), arrays["entries"].astype(ENTRY)
        for i, (arm, reward, probability) in enumerate(arrays["rounds"].tolist()):
            hashed = entries[starts[i] : starts[i + 1]].tobytes()
            self._history.append(
                (hashed, int(arm), reward, probability if probability > 0 else None)
            )
        self._counts.update({(int(k), id): int(n) for k, id, n in arrays["counts"].tolist()})
        for key, id, place, centre, spread in arrays["inputs"].tolist():
            self._inputs[int(key), id] = int(place), centre, spread
        places = [place for place, *_ in self._inputs.values()]
        if len(self.places) > self.adapter.n_arms or not set(places) <= set(range(self._width)):
            raise ValueError("its agent is too small for its arms and features")
        return self

    @property
    def _most_inputs(self) -> int:
        return max(_FREE, int((MAX_CELLS / self.adapter.n_arms) ** 0.5))

    def _context(self, hashed: bytes, inputs: Inputs) -> Floats:
        x = np.zeros(self._width)
        for key, _, value in _keys(hashed):
            if (known := inputs.get(key)) is not None:
                x[known[0]] = min(max((value - known[1]) / known[2], -LIMIT), LIMIT)
        return x

    def _add_arms(self, arms: Sequence[Arm]) -> None:
        names = dict.fromkeys(str(arm.name) for arm in arms)
        new = [name for name in names if name not in self.places]
        if (needed := len(self.places) + len(new)) > self.adapter.n_arms:
            self._start_again(self._width, max(needed, 2 * len(self.places)))
        self.places.update(zip(new, itertools.count(len(self.places))))

    def _add_inputs(self, hashed: bytes) -> bool:
        """Count a user's features, and find places for them. True if the agent must be rebuilt.

        A change makes a new `_inputs`, since rounds in `_unlearned` still need the old one.
        """
        rescaled = False
        for key, is_number, value in _keys(hashed):
            count = self._counts[key] = self._counts[key] + 1
            n = len(self._inputs)
            if key not in self._inputs and n < self._most_inputs and (n < _FREE or count >= _OFTEN):
                self._inputs = self._inputs | {key: (n, 0.0, max(abs(value), 1.0))}
            if is_number and count in _RESCALED_AT and key in self._inputs:
                rescaled |= self._rescale(key)
        if len(self._counts) > HISTORY:
            self._counts = Counter({key: self._counts[key] for key in self._inputs})
        return rescaled or len(self._inputs) > self._width

    def _rescale(self, key: Key) -> bool:
        values, mark = list[float](), np.int32(key[0]).tobytes()
        for hashed in (past[0] for past in reversed(self._history) if mark in past[0]):
            values += [value for found, _, value in _keys(hashed) if found == key]
            if len(values) >= self._counts[key]:
                break
        if not (spread := float(np.std(values))):
            return False
        self._inputs = self._inputs | {key: (self._inputs[key][0], float(np.mean(values)), spread)}
        return True

    def _start_again(self, width: int, n_arms: int) -> None:
        """Build an agent of this size. `_teach` then gives it the history."""
        self._adopt(_build(self._factory, self._seed, width, n_arms))
        self._unlearned = [(self._inputs, list(self._history))]

    def _teach(self) -> None:
        unlearned, self._unlearned = self._unlearned, []
        for inputs, rounds in unlearned:
            for hashed, arm, reward, probability in rounds:
                self.adapter.update(self._context(hashed, inputs), arm, reward, probability)

    def _adopt(self, built: tuple[Any, int, int]) -> None:
        agent, self._width, n_arms = built
        self.use(agent, n_arms)
        self.ignores_context = not getattr(agent, "n_inputs", True)


def _build(factory: Callable[..., Any], seed: int, width: int, n_arms: int) -> tuple[Any, int, int]:
    seeded = {"seed": seed} if takes(factory, "seed") else {}
    return factory(Box(-LIMIT, LIMIT, (width,)), Discrete(n_arms), **seeded), width, n_arms


def _keys(hashed: bytes) -> Iterator[tuple[Key, bool, float]]:
    """Each feature's key, whether it is a number, and its value."""
    for key, _, kind, value in unpack_entries(hashed):
        yield ((key, value), False, 1.0) if kind == ID else ((key, -1.0), kind == NUMBER, value)
