"""Running totals of what was played, gathered a round at a time and summed a block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.envs.base import ProblemEnv
from cbgym.envs.wrappers.benchmarks import Benchmark
from cbgym.problems.advice import Policies
from cbgym.problems.block import Block

_MAX_BYTES = 2**23


class Recorder:
    """A listener that hands the rounds played to `sink`, as blocks with their arms and rewards."""

    def __init__(self, sink: Callable[[Block, Ints, Floats], None]) -> None:
        self._sink = sink
        self._block: Block | None = None
        self._pending: list[tuple[int, Any, Any]] = []

    def record(self, block: Block, row: int, arm: Any, reward: Any) -> None:
        if block is not self._block:
            self.flush()
            self._block = block
        self._pending.append((row, arm, reward))

    def restart(self) -> None:
        self.flush()

    def flush(self) -> None:
        """Hand over what has been recorded so far."""
        if self._block is not None and self._pending:
            rows, arms, rewards = map(np.array, zip(*self._pending, strict=True))
            if self._block.means.ndim == 3:  # a vector environment's copies come first
                arms, rewards = arms.swapaxes(0, 1), rewards.swapaxes(0, 1)
            self._sink(self._block.take(rows), arms.astype(np.int64), rewards)
            self._pending = []


class Ledger:
    """What one environment has played since its last seeded reset.

    The regret of each round is known at once. The other totals come from a `Tally`, which needs
    Numba. So rounds wait here until a total is asked for, or until they take too much memory.
    """

    def __init__(self, env: ProblemEnv, policies: Policies | None) -> None:
        self._n_arms, self._copies = env.problem.n_arms, getattr(env, "num_envs", None)
        self._clicks = env.problem.click_rule
        self._benchmarks = [Benchmark("best-list" if self._clicks else "fixed-arm", env.problem)]
        if policies or (env.problem.context_kind == "advice" and not self._clicks):
            self._benchmarks.append(Benchmark("policy", env.problem, policies))
        self.watcher = env.watcher
        self.restart()
        env.listeners.append(self)

    def restart(self) -> None:
        self.rounds = 0
        self.regret: Any = np.zeros(self._copies) if self._copies else 0.0
        self.cumulative_regret = self.regret
        self._recorder = Recorder(self._hold)
        self._waiting: list[tuple[Block, Ints, Floats]] = []
        self._waiting_bytes = 0
        self._tallies: dict[str, Any] = {}

    def record(self, block: Block, row: int, arm: Any, reward: Any) -> None:
        self.rounds += 1
        clicks = self._clicks
        self.regret = block.regret(row, arm) if clicks is None else clicks.regret(block, row, arm)
        self.cumulative_regret = self.cumulative_regret + self.regret
        self._recorder.record(block, row, arm, reward)

    def total(self, name: str, benchmark: str | None = None) -> Any:
        """The `Tally` attribute of this name, as it stands now."""
        self._recorder.flush()
        self._count()
        benchmark = benchmark or self._benchmarks[0].name
        if benchmark not in self._tallies:
            if self._clicks:
                raise ValueError("lists have only regret against the best list: cumulative_regret")
            raise ValueError(
                "regret against the best policy needs RegretTracker(env, policies=[...])"
            )
        now = getattr(self._tallies[benchmark], name)[:, 0].copy()
        if self._copies:
            return now
        return now[0] if now.ndim > 1 else now.item()

    def _hold(self, block: Block, arms: Ints, rewards: Floats) -> None:
        self._waiting.append((block, arms, rewards))
        self._waiting_bytes += 2000 + sum(part.nbytes for part in (*block.parts, arms, rewards))
        if self._waiting_bytes > _MAX_BYTES:
            self._count()

    def _count(self) -> None:
        from cbgym.envs.tally import Tally

        checkpoints = np.array([2**62])  # it is never reached, so it holds the totals so far
        copies = self._copies or 1
        self._tallies = self._tallies or {
            each.name: Tally(checkpoints, self._n_arms, each, copies) for each in self._benchmarks
        }
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        for played in waiting:
            for tally in self._tallies.values():
                tally.add(*played)
