"""The picture that `render` returns."""

import textwrap
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Singles
from cbgym.envs.base import ProblemEnv
from cbgym.problems.block import Block
from cbgym.problems.finite import FiniteContextual
from cbgym.problems.nonlinear import Wheel
from cbgym.problems.problem import Problem

Form = Literal["none", "image", "disc", "point", "one-hot", "experts", "arms", "bars"]
MAX_BARS = 40
_BLUE, _ORANGE = "#0072B2", "#E69F00"


def context_form(problem: Problem) -> Form:
    """How a problem's context is drawn. `"experts"` and `"arms"` are tables with a row for each."""
    if not problem.context_dim or problem.context_kind == "hashed":
        return "none"
    if problem.context_kind != "context":
        return "experts" if problem.context_kind == "advice" else "arms"
    if problem.image_shape:
        return "image"
    if isinstance(problem, FiniteContextual):
        return "one-hot"
    return "disc" if isinstance(problem, Wheel) else "point" if problem.context_dim == 2 else "bars"


def context_shape(problem: Problem) -> tuple[int, ...]:
    """The shape in which a context is drawn."""
    shapes = {"experts": (-1, problem.n_arms), "arms": (problem.n_arms, -1)}
    return problem.image_shape or shapes.get(context_form(problem), (-1,))


class Picture:
    """Counts an environment's pulls and rewards by arm, and draws them beside the context."""

    def __init__(self, env: ProblemEnv) -> None:
        self._problem = env.problem
        self._pulls, self._rewards = np.zeros((2, env.problem.n_arms))
        self._seen, self._rounds = np.zeros(env.problem.n_arms), 0
        env.listeners.append(self)

    def record(self, block: Block, row: int, arm: Any, reward: Any) -> None:
        np.add.at(self._pulls, arm, 1)
        np.add.at(self._seen, arm, ~np.isnan(reward))
        np.add.at(self._rewards, arm, np.nan_to_num(reward))
        self._rounds += block.means[..., 0, 0].size

    def restart(self) -> None:
        self._pulls[:] = self._rewards[:] = self._seen[:] = self._rounds = 0

    def draw(self, context: Singles | None = None) -> NDArray[np.uint8]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure: Any = Figure(figsize=(6, 4), dpi=100, layout="constrained")
        counts = figure
        if context is not None and context_form(self._problem) != "none":
            left, counts = figure.subfigures(1, 2, width_ratios=[4, 5])
            self._draw_context(left.subplots(), context)
        self._draw_counts(*counts.subplots(2, sharex=True))
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[:, :, :3].copy()

    def _draw_counts(self, above: Any, below: Any) -> None:
        arms, names = np.arange(len(self._pulls)), self._problem.arm_names
        above.bar(arms, self._pulls, color=_BLUE)
        above.set(ylabel="pulls", title=f"{self._rounds:,} rounds")
        above.set_ylim(0, max(1, 1.05 * self._pulls.max()))
        below.bar(arms, self._rewards / np.maximum(self._seen, 1), color=_ORANGE)
        below.set(ylabel="average reward", xlabel="arm")
        if len(arms) <= 12:
            below.set_xticks(arms, names or arms.astype(str), parse_math=False)
            below.tick_params(axis="x", labelrotation=20 * any(len(x) > 2 for x in names or ()))

    def _draw_context(self, ax: Any, context: Singles) -> None:
        from matplotlib.patches import Circle
        from matplotlib.ticker import MaxNLocator

        problem, form = self._problem, context_form(self._problem)
        space, table = problem.observation_space(), context.reshape(context_shape(problem))
        low, high = (np.where(abs(end) < 1e30, end, context) for end in (space.low, space.high))
        ax.set_title("context")
        if form == "image":
            ax.imshow(table, cmap="gray_r", vmin=low.min(), vmax=high.max())
            ax.set(xticks=[], yticks=[])
        elif form in ("experts", "arms"):
            ax.imshow(table, cmap="Blues", vmin=low.min(), vmax=high.max(), aspect="auto")
            labels = ("arm", "expert") if form == "experts" else ("feature", "arm")
            ax.set(xlabel=labels[0], ylabel=labels[1])
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(MaxNLocator(integer=True))
        elif form in ("disc", "point"):
            if isinstance(problem, Wheel):
                ax.add_patch(Circle((0, 0), 1, facecolor="#fbe9c4", edgecolor="0.3"))
                ax.add_patch(Circle((0, 0), problem.delta, facecolor="white", edgecolor="0.3"))
                ax.set_aspect("equal")
            ax.update_datalim([low, high])
            ax.plot(*context, "o", color=_BLUE, markersize=10)
        else:
            shown, names = context[:MAX_BARS], problem.feature_names
            ax.barh(np.arange(len(shown)), shown, color=_BLUE)
            ax.update_datalim([(low.min(), 0), (high.max(), 0)])
            ax.autoscale_view()
            ax.invert_yaxis()
            ax.yaxis.set_major_locator(MaxNLocator(integer=True))
            if names and len(names) <= 16:
                short = [textwrap.fill(name, 12, max_lines=2, placeholder="…") for name in names]
                ax.set_yticks(range(len(names)), short, parse_math=False, fontsize="small")
