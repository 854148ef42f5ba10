"""The rounds of a group of runs, which are drawn, stacked and checked together."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Floats, Singles
from cbgym.base.seed_batch import seed_states
from cbgym.base.seeding import key_of
from cbgym.engine.binding import Binding
from cbgym.engine.generators import fill_raw, generators
from cbgym.problems.block import Block
from cbgym.problems.problem import Problem
from cbgym.problems.rounds import Rounds, check_rounds
from cbgym.problems.stream import Stream


class GroupStream(Stream):
    """A stream whose tables have a row for each run. The problems must state the same facts.

    With `shares_draws`, all runs' coins and contexts are drawn at once by compiled generators.
    Either way, each run gets the very numbers that it would get alone.
    """

    def __init__(self, problems: list[Problem], seeds: list[int], shares_draws: bool) -> None:
        super().__init__(problems[0], seeds[0])
        self._shared = _SharedDraws(problems[0], seeds)
        self._members = [
            _Member(problem, seed, self._shared, row) if shares_draws else Stream(problem, seed)
            for row, (problem, seed) in enumerate(zip(problems, seeds, strict=True))
        ]

    def _draw_block(self, n: int) -> Block:
        members, draws, self._shared.tables = self._members, [], {}
        for member in members:
            member._clock = self._clock
            draws.append(member.problem.draw(n, member))
        self._shared.check(members)
        rounds = Rounds(*map(self._stacked, zip(*draws, strict=True)))
        block = check_rounds(self.problem, rounds, n, (len(members),))
        if block.masked and len({member.problem.worst_reward for member in members}) > 1:
            raise ValueError("problems that differ in worst_reward cannot be stacked")
        return block

    def _stacked(self, field: Sequence[Any]) -> Any:
        """One field of several draws. A table that is laid out by column stays so."""
        if all(each is None for each in field):
            return None
        for table in self._shared.tables.values():
            if all(map(operator.is_, field, table.rows)):
                return table.whole
        if np.ndim(field[0]) == 2 and np.isfortran(np.asarray(field[0])):
            return np.array([each.T for each in field]).swapaxes(1, 2)
        return np.array(field)


class _Table(NamedTuple):
    whole: NDArray[Any]
    rows: list[NDArray[Any]]
    readers: list[int]


class _SharedDraws(Stream):
    """Its `coins` and `uniform` have a row for each seed."""

    def __init__(self, problem: Problem, seeds: list[int]) -> None:
        super().__init__(problem, seeds[0])
        self.tables: dict[tuple[Any, ...], _Table] = {}  # of this block, by the call that made each
        self._seeds = seeds
        self._compiled: dict[str, Binding] = {}

    def row(self, row: int, method: Callable[..., Any], *arguments: Any) -> Any:
        """One run's part of `method(*arguments)`. The first run to ask makes the draw for all."""
        if (table := self.tables.get(call := (method, arguments))) is None:
            whole = method(self, *arguments)
            table = self.tables[call] = _Table(whole, list(whole), [])
        table.readers.append(row)
        return table.rows[row]

    def check(self, members: list[Stream]) -> None:
        """Raise unless each run read each table once, and made no other use of its generator."""
        purposes = [arguments[-1] for _, arguments in self.tables]
        if (
            len(set(purposes)) < len(purposes)
            or any(table.readers != list(range(len(members))) for table in self.tables.values())
            or any(purpose in self._compiled for each in members for purpose in each._generators)
        ):
            raise ValueError("these runs cannot share their draws")

    def _bits(self, n: int, purpose: str) -> NDArray[np.int32]:
        if purpose not in self._compiled:
            states = seed_states(self._seeds, key_of(f"rounds/{purpose}"))
            self._compiled[purpose] = Binding(generators(states))
        raw = np.empty((len(self._seeds), (n + 1) // 2), np.uint64)
        self._compiled[purpose].call(fill_raw, raw)
        return raw.view(np.int32)[:, :n]


class _Member(Stream):
    def __init__(self, problem: Problem, seed: int, shared: _SharedDraws, row: int) -> None:
        super().__init__(problem, seed)
        self._shared, self._row = shared, row

    def uniform(self, n: int, dim: int, purpose: str = "contexts") -> Singles:
        contexts: Singles = self._shared.row(self._row, Stream.uniform, n, dim, purpose)
        return contexts

    def coins(self, n: int, purpose: str = "noise") -> Floats:
        coins: Floats = self._shared.row(self._row, Stream.coins, n, purpose)
        return coins
