"""The runs of several agents on one environment, and their tables."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cbgym.base.arguments import choice, whole
from cbgym.base.arrays import Floats, Ints
from cbgym.envs.wrappers.benchmarks import BENCHMARKS
from cbgym.results.comparisons import compare, loss_sign
from cbgym.results.curves import CurveCollector, Curves, Summary, mean_interval
from cbgym.results.labels import add_parameters, split_label

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *Summary._fields,
    "agent",
    "algorithm",
    "benchmark",
    "environment",
    "reward",
    "round",
    "seconds",
    "seed",
)
"""The names that a user's metric may not have."""


@dataclasses.dataclass(eq=False)
class Measurements:
    """The curves of every agent, by label.

    Attributes:
        env: The environment's id.
        rounds: The checkpoints; the last is the horizon.
        seeds: The seeds asked for.
        runs: Each agent's curves.
        benchmark: What regret is measured against.
        realised: Whether regret counts the rewards received, in place of their means.
        settings: What else made these runs, in a form that JSON can hold.
        failures: In a study, the traceback of each agent that failed. It has no curves.
        packages: The versions that made results which were loaded from a folder.
    """

    env: str
    rounds: Ints
    seeds: list[int]
    runs: dict[str, Curves]
    benchmark: str = "best-arm"
    realised: bool = False
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    packages: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def regret(self) -> dict[str, Floats]:
        """Cumulative regret, shaped (seeds, checkpoints)."""
        return {label: curves.regret for label, curves in self.runs.items()}

    @property
    def reward(self) -> dict[str, Floats]:
        """Cumulative reward, shaped (seeds, checkpoints)."""
        return {label: curves.reward for label, curves in self.runs.items()}

    @property
    def metrics(self) -> dict[str, dict[str, Floats]]:
        """By name and then by agent, each of the user's metrics, shaped (seeds, checkpoints)."""
        names = next((curves.metrics for curves in self.runs.values()), {})
        return {name: {label: c.metrics[name] for label, c in self.runs.items()} for name in names}

    @property
    def seconds(self) -> dict[str, Floats]:
        """The running time of each seed, without that of the metrics."""
        return {label: curves.seconds for label, curves in self.runs.items()}

    @property
    def logs(self) -> dict[str, list[Any]]:
        """A `Log` for each seed, after `run(..., log=True)`."""
        return {label: curves.logs for label, curves in self.runs.items()}

    def curves(self, metric: str = "regret") -> dict[str, Floats]:
        """`"regret"`, `"reward"` or one of the user's metrics, by agent."""
        known = {"regret": self.regret, "reward": self.reward, **self.metrics}
        return known[choice("metric", metric, known)] if self.runs else {}

    def final(self, metric: str = "regret") -> dict[str, Floats]:
        """Each seed's last value of a metric, or its `"seconds"`, by agent."""
        if metric == "seconds":
            return self.seconds
        return {label: values[:, -1] for label, values in self.curves(metric).items()}

    def parameters(self, label: str) -> dict[str, Any]:
        """An agent's values from a grid or a tie, or those that `tuned` chose."""
        return {**split_label(label)[1], **self.settings.get("parameters", {}).get(label, {})}

    def summary(self) -> "pd.DataFrame":
        """A row per agent: final regret with a 95% interval for its mean, and averages per round.

        Each metric adds its final mean and interval. Each parameter of a grid adds a column, and
        `algorithm` is then the label without them.
        """
        import pandas as pd

        rows = [curves.summary(self.rounds[-1]) for curves in self.runs.values()]
        table = pd.DataFrame(rows, pd.Index(list(self.runs), name="agent"), list(Summary._fields))
        table["benchmark"] = self.benchmark
        for name in self.metrics:
            intervals = [mean_interval(values) for values in self.final(name).values()]
            table[[name, f"{name}_low", f"{name}_high"]] = np.array(intervals)
        if not any(parameters := [self.parameters(label) for label in self.runs]):
            return table
        table["algorithm"] = [split_label(label)[0] for label in self.runs]
        return add_parameters(table, parameters, "agent_")

    def select(self, labels: Iterable[str]) -> Self:
        """The results of some agents, in the order given."""
        runs = {label: self.runs[choice("agent", label, self.runs)] for label in labels}
        return dataclasses.replace(self, runs=runs, failures={})

    def tuned(
        self,
        seeds: int | Sequence[int],
        *,
        metric: str = "regret",
        higher_is_better: bool | None = None,
    ) -> Self:
        """Choose each agent's best setting on some seeds, and keep its runs on the others.

        The best of many settings looks better than it is on the seeds that chose it. Here,
        `linucb:alpha=1` and `linucb:alpha=2` become one agent, `linucb`, and the summary has the
        `alpha` that won.

        Args:
            seeds: Those to choose on: a list, or a count for the first ones.
            metric: What to choose by.
            higher_is_better: By default, true only for `"reward"`.
        """
        given = seeds if isinstance(seeds, Iterable) else self.seeds[: whole("seeds", seeds)]
        choosing = set(given)
        if not choosing or not choosing < set(self.seeds):
            raise ValueError(
                f"choose on some of the {len(self.seeds)} seeds that were run, and leave others "
                f"to report on; got {seeds}"
            )
        sign = loss_sign(metric, higher_is_better)
        best: dict[str, tuple[float, str]] = {}
        for label, values in self.final(metric).items():
            used = np.isin(self.runs[label].seeds, list(choosing))
            if used.sum() < len(choosing) or used.all():
                raise ValueError(f"{label} has not finished enough seeds; resume the study")
            name = split_label(label)[0]
            loss = np.nan_to_num(sign * values[used].mean(), nan=np.inf)
            if name not in best or loss < best[name][0]:
                best[name] = loss, label
        rest = [seed for seed in self.seeds if seed not in choosing]
        chosen = {name: label for name, (_, label) in best.items()}
        runs = {
            name: CurveCollector([self.runs[label]]).curves(rest) for name, label in chosen.items()
        }
        parameters = {name: self.parameters(label) for name, label in chosen.items()}
        settings = self.settings | {
            "parameters": parameters,
            "tuned_on": sorted(map(int, choosing)),
        }
        return dataclasses.replace(self, seeds=rest, runs=runs, settings=settings)

    def compare(
        self,
        baseline: str | None = None,
        *,
        metric: str = "regret",
        higher_is_better: bool | None = None,
    ) -> "pd.DataFrame":
        """A paired t-test of each agent's final value against a baseline's, over shared seeds.

        Intervals and p-values have Bonferroni's correction, so the chance of any false verdict in
        the table is at most 5%. With no `baseline` the best agent is taken. The data chose it, so
        the correction then counts every pair of agents.

        Args:
            baseline: An agent's label.
            metric: `"regret"`, `"reward"`, `"seconds"` or one of the user's metrics.
            higher_is_better: By default, true only for `"reward"`.

        Returns:
            A row for each other agent: `baseline`; `difference`, its value minus the baseline's,
            from `low` to `high`; `p_value`; `seeds`; a `verdict` of "better", "worse" or
            "unclear"; and the `benchmark`.
        """
        finals = {
            label: dict(zip(self.runs[label].seeds, values, strict=True))
            for label, values in self.final(metric).items()
        }
        sign = loss_sign(metric, higher_is_better)
        return compare(finals, baseline, sign).assign(benchmark=self.benchmark)

    @property
    def regret_name(self) -> str:
        """Which regret this is, in words."""
        return f"{'realised ' * self.realised}regret against {BENCHMARKS[self.benchmark]}"

    @property
    def title(self) -> str:
        return f"{self.env or 'Custom environment'}, {self.rounds[-1]:,} rounds"

    def __repr__(self) -> str:
        table = self.summary().drop(columns="benchmark").to_string(max_rows=60)
        return f"{self.title}, {self.regret_name}\n{table}"
