"""A lesson, and the page that plays it. The page is one file, with Plotly packed inside."""

import base64
import dataclasses
import functools
import gzip
import html
import json
import math
import os
from typing import Any, NamedTuple

import numpy as np

from cbgym.base.arrays import Bools, Floats, Singles
from cbgym.base.files import atomic, require_new
from cbgym.envs.picture import MAX_BARS, context_form, context_shape
from cbgym.envs.wrappers.benchmarks import BENCHMARKS
from cbgym.problems.problem import Problem
from cbgym.reports.beliefs import Belief, arm_names, best_arms
from cbgym.reports.colours import ARM_COLOURS
from cbgym.reports.context_grid import Grid
from cbgym.reports.report import template


class Round(NamedTuple):
    """One agent's round. The belief is from before its choice, and the regret is a total."""

    context: Singles
    available: Bools
    means: Floats
    belief: Belief
    arm: int
    reward: float
    regret: float


class Story(NamedTuple):
    """One agent's rounds. For some rounds, `maps` has its values at each context of the grid."""

    rounds: list[Round]
    maps: dict[int, Floats]


@dataclasses.dataclass(frozen=True, repr=False)
class Lesson:
    """What `cbgym.watch` returns. A notebook shows it, and `save` writes it as a page.

    Attributes:
        stories: By agent: `rounds`, each with its `belief`, `arm`, `reward` and total `regret`.
    """

    title: str
    problem: Problem
    stories: dict[str, Story]
    grid: Grid | None = None

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a page that needs no network. An existing file is replaced only with `force`."""
        require_new(path, force)
        with atomic(path) as file:
            file.write(self._page().encode())

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        page = html.escape(self._page())
        return f'<iframe title="Lesson" style="{style}" srcdoc="{page}"></iframe>'

    def _page(self) -> str:
        data = json.dumps(self._data(), separators=(",", ":"), allow_nan=False)
        return template("lesson").render(title=self.title, plotly=_plotly(), data=_packed(data))

    def _data(self) -> dict[str, Any]:
        problem, first = self.problem, next(iter(self.stories.values())).rounds
        names, form = arm_names(problem.arm_names, problem.n_arms), context_form(problem)
        contexts = np.array([each.context for each in first])
        contexts = contexts[:, :MAX_BARS] if form == "bars" else contexts
        return {
            "benchmark": BENCHMARKS[problem.benchmark],
            "colours": ARM_COLOURS,
            "arms": names,
            "form": form,
            "contexts": _listed(contexts.reshape(len(first), *context_shape(problem))),
            "features": problem.feature_names and list(problem.feature_names[:MAX_BARS]),
            "innerRadius": getattr(problem, "delta", None) if form == "disc" else None,
            "grid": self.grid and [_listed(axis) for axis in self.grid.axes],
            "agents": [self._agent(label, story, names) for label, story in self.stories.items()],
        }

    def _agent(self, label: str, story: Story, names: list[str]) -> dict[str, Any]:
        beliefs = [each.belief for each in story.rounds]
        kinds = {belief.kind for belief in beliefs if not belief.is_undecided} or {beliefs[0].kind}
        is_curve = self.grid and len(self.grid.axes) == 1
        data = {
            "label": label,
            "kind": "probabilities" if len(kinds) > 1 else kinds.pop(),
            "unit": beliefs[-1].unit,
            "rewardRange": _listed(beliefs[-1].reward_range),
            "reasons": [each.belief.reason(each.arm, names) for each in story.rounds],
            "maps": {
                str(turn): _listed(values.T if is_curve else best_arms(values))
                for turn, values in story.maps.items()
            },
        }
        for name in ("available", "means", "arm", "reward", "regret"):
            data[name] = _listed([getattr(each, name) for each in story.rounds])
        for name in ("probabilities", "scores", "estimates", "posteriors"):
            column = [getattr(belief, name) for belief in beliefs]
            known = [each for each in column if each is not None]
            blank = np.full_like(known[0], np.nan) if known else None
            filled = [blank if each is None else each for each in column]
            data[name] = _listed(filled) if known else None
        return data


def _listed(values: Any) -> Any:
    """Nested lists of numbers with six digits. JSON has no infinity, so that becomes text."""

    def short(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(short, value)]
        if not math.isfinite(value):
            return json.dumps(value)
        return int(value) if value.is_integer() and abs(value) < 1e9 else float(f"{value:.6g}")

    return short(np.asarray(values, np.float64).tolist())


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


@functools.cache
def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return _packed(get_plotlyjs())
