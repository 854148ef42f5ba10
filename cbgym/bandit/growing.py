"""Any class of agent as a learner, while new arms and features keep turning up."""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from cbgym.agent import session
from cbgym.agent.agent import Agent
from cbgym.agent.learned import Arrays
from cbgym.bandit.dense import Inputs, Key, hashed_block, keys_in
from cbgym.bandit.learner import User
from cbgym.bandit.numbered import BLOCK, NumberedLearner, Round
from cbgym.bandit.offer import Arm
from cbgym.base.arguments import takes
from cbgym.base.arrays import Bools, Floats
from cbgym.features.encodings import LIMIT
from cbgym.features.hashed import ENTRY, hash_row, join_rows
from cbgym.features.rows import Rows

HISTORY = 100_000  # the most rounds that are kept
MAX_CELLS = 1 << 25  # arms × features², which is the size of a linear agent
_FREE = 32  # this many features get a place in the context as soon as they are seen
_OFTEN = 10  # a later one must first be seen this many times
_RESCALED_AT = 8, 64, 512  # a number's scale is measured again after this many of its values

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
        self._inputs = Inputs()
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
        context: Floats = self._inputs.contexts(join_rows([user.hashed]), self._width)[0]
        return context

    def contexts(self, users: Rows) -> Floats:
        return self._inputs.contexts(hashed_block(users), self._width)

    def each_user(self, users: Rows) -> Iterator[User]:
        for first in range(0, len(users), BLOCK):
            starts, entries = hashed_block(users.take(slice(first, first + BLOCK)))
            hashed, ends = entries.tobytes(), (starts * ENTRY.itemsize).tolist()
            yield from (User([], hashed[start:end]) for start, end in itertools.pairwise(ends))

    def probe(self, *names: str) -> Floats:
        x = np.zeros(self._width)
        for key, _, _ in keys_in(hash_row([(name, 1.0) for name in names])):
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
        self._inputs = Inputs(
            ((int(key), id), (int(place), centre, spread))
            for key, id, place, centre, spread in arrays["inputs"].tolist()
        )
        places = [place for place, *_ in self._inputs.values()]
        if len(self.places) > self.adapter.n_arms or not set(places) <= set(range(self._width)):
            raise ValueError("its agent is too small for its arms and features")
        return self

    @property
    def _most_inputs(self) -> int:
        return max(_FREE, int((MAX_CELLS / self.adapter.n_arms) ** 0.5))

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
        for key, is_number, value in keys_in(hashed):
            count = self._counts[key] = self._counts[key] + 1
            n = len(self._inputs)
            if key not in self._inputs and n < self._most_inputs and (n < _FREE or count >= _OFTEN):
                self._inputs = Inputs(self._inputs | {key: (n, 0.0, max(abs(value), 1.0))})
            if is_number and count in _RESCALED_AT and key in self._inputs:
                rescaled |= self._rescale(key)
        if len(self._counts) > HISTORY:
            self._counts = Counter({key: self._counts[key] for key in self._inputs})
        return rescaled or len(self._inputs) > self._width

    def _rescale(self, key: Key) -> bool:
        values, mark = list[float](), np.int32(key[0]).tobytes()
        for hashed in (past[0] for past in reversed(self._history) if mark in past[0]):
            values += [value for found, _, value in keys_in(hashed) if found == key]
            if len(values) >= self._counts[key]:
                break
        if not (spread := float(np.std(values))):
            return False
        scaled = self._inputs[key][0], float(np.mean(values)), spread
        self._inputs = Inputs(self._inputs | {key: scaled})
        return True

    def _start_again(self, width: int, n_arms: int) -> None:
        """Build an agent of this size. `_teach` then gives it the history."""
        self._adopt(_build(self._factory, self._seed, width, n_arms))
        self._unlearned = [(self._inputs, list(self._history))]

    def _teach(self) -> None:
        unlearned, self._unlearned = self._unlearned, []
        for inputs, rounds in unlearned:
            for first in range(0, len(rounds), BLOCK):
                hashed, *outcomes = zip(*rounds[first : first + BLOCK], strict=True)
                self._teach_block(inputs.contexts(join_rows(hashed), self._width), *outcomes)

    def _teach_block(self, contexts: Floats, arms: Any, rewards: Any, probabilities: Any) -> None:
        if len(arms) > 1 and isinstance(self.agent, Agent) and self.agent.is_compiled:
            columns = np.array(arms), np.array(rewards), np.array(probabilities, float)
            self.agent.call(session.fit, self.agent.inputs(contexts), *columns)
        else:
            for row in zip(contexts, arms, rewards, probabilities, strict=True):
                self.adapter.update(*row)

    def _adopt(self, built: tuple[Any, int, int]) -> None:
        agent, self._width, n_arms = built
        self.use(agent, n_arms)
        self.ignores_context = not getattr(agent, "n_inputs", True)


def _build(factory: Callable[..., Any], seed: int, width: int, n_arms: int) -> tuple[Any, int, int]:
    seeded = {"seed": seed} if takes(factory, "seed") else {}
    return factory(Box(-LIMIT, LIMIT, (width,)), Discrete(n_arms), **seeded), width, n_arms
