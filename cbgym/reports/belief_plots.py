"""Plots of what an agent believes, and of how fast averages become reliable."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from scipy import stats

from cbgym.agent.agent import Agent
from cbgym.agent.ranker import Ranker
from cbgym.base.arguments import number, positive, whole
from cbgym.base.arrays import Floats
from cbgym.base.seeding import generator
from cbgym.envs.picture import context_form
from cbgym.reports.beliefs import (
    Belief,
    arm_names,
    best_arms,
    read_belief,
    read_values,
    uses_context,
)
from cbgym.reports.colours import ARM_COLOURS
from cbgym.reports.context_grid import Grid, context_grid
from cbgym.reports.style import axes_or_new, finish, plain_text
from cbgym.spaces import count_arms, kind_of

_MAX_NAMED = 12  # arms, in a legend or under an axis


def plot_beliefs(
    agent: Any,
    ax: Axes | None = None,
    *,
    env: Any = None,
    context: Any = None,
    features: Sequence[int] | None = None,
) -> Axes:
    """What an agent believes now. The agent and its random stream do not change.

    With no context, or in a given one, this draws UCB's intervals, Thompson sampling's posteriors,
    or the probabilities of an agent such as EXP3. For a contextual agent it draws each arm's curve
    over one feature, or the regions of two features in which each arm has the highest score.

    Args:
        agent: Any agent. Your own class is read through `scores`, `probabilities` or `act`.
        ax: Where to plot.
        env: The environment, for its spaces and names. Your own contextual class needs it.
        context: The context to ask about.
        features: The numbers of one or two features to vary; by default the first two. The others
            stay at the middle of their ranges.
    """
    agent = agent.agent if isinstance(agent, Ranker) else agent
    problem = getattr(getattr(env, "unwrapped", None), "problem", None)
    space: Any = getattr(agent if env is None else env, "observation_space", None)
    varies = space is not None and kind_of(space) != "none" and uses_context(agent)
    if context is not None:
        context = np.asarray(context, np.float32)
    elif varies and kind_of(space) != "context":
        raise ValueError("here the context describes the arms or the experts: pass context=")
    n_arms = _count_arms(agent, env, context, space)
    given = getattr(problem, "arm_names", agent.arms if isinstance(agent, Agent) else None)
    names = [plain_text(name) for name in arm_names(given, n_arms)]
    ax, title = axes_or_new(ax), type(agent).__name__
    if context is not None or not varies:
        belief = read_belief(agent, np.ones(1, np.float32) if context is None else context, n_arms)
        return finish(ax, title, *_draw_arms(ax, belief, names))
    size = space.low.size
    if features is None and problem and context_form(problem) == "one-hot":
        name, values = read_values(agent, np.eye(size), n_arms)
        _draw_curves(ax, np.arange(size), values, names, marker="o", linestyle="none")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        return finish(ax, title, "context", name)
    features = range(min(size, 2)) if features is None else features
    grid = context_grid(space, features, 200 if len(features) == 1 else 80)
    name, values = read_values(agent, grid.contexts, n_arms)
    labels = getattr(problem, "feature_names", None) or [f"feature {i}" for i in range(size)]
    if len(features) == 1:
        _draw_curves(ax, grid.axes[0], values, names)
        return finish(ax, title, labels[features[0]], name)
    x, y = (labels[feature] for feature in features)
    finish(ax, f"{title}: the arm that it prefers", x, plain_text(y))
    return _draw_regions(ax, grid, values, names)


def _count_arms(agent: Any, env: Any, context: Any, space: Any) -> int:
    if env is not None:
        return count_arms(env.action_space)
    if space is not None and hasattr(agent, "n_arms"):
        return int(agent.n_arms)
    probe = copy.deepcopy(agent)
    try:
        if method := getattr(probe, "scores", None) or getattr(probe, "probabilities", None):
            return len(method(context))  # an agent that uses a context fails on None
        probe.act(context)
        return int(probe.n_arms)
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        name = type(agent).__name__
        raise ValueError(f"{name} does not show its contexts and arms: pass env=") from error


def _draw_arms(ax: Axes, belief: Belief, names: list[str]) -> tuple[str, str]:
    """Draw a belief in one context, and return the labels of the two axes."""
    arms = np.arange(len(names))
    colours = [_colour(arm) for arm in arms]
    if belief.posteriors is not None:
        _draw_posteriors(ax, belief, belief.posteriors, names)
        return belief.unit.replace("reward", "mean reward"), "posterior density"
    if len(arms) <= _MAX_NAMED:
        ticks = [name.removeprefix("arm ") for name in names]
        ax.set_xticks(arms, ticks, rotation=30 if sum(map(len, ticks)) > 45 else 0)
    ax.set_xlim(-0.6, len(arms) - 0.4)
    if belief.kind == "probabilities" or belief.scores is None:
        ax.bar(arms, belief.probabilities, color=colours)
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        return "arm", "probability"
    scores, tried = belief.scores, np.isfinite(belief.scores)
    ax.scatter(arms, scores, 300, colours, marker="_", linewidths=3, label="score")
    if belief.estimates is not None and (scores != belief.estimates)[tried].any():
        lower = (2 * belief.estimates - scores)[tried]
        ax.vlines(
            arms[tried], lower, scores[tried], np.array(colours)[tried].tolist(), lw=8, alpha=0.3
        )
        ax.scatter(arms, belief.estimates, 50, colours, label="estimate ± bonus", zorder=3)
    for arm in arms[scores == np.inf]:
        ax.text(arm, 1, "∞", transform=ax.get_xaxis_transform(), ha="center", va="top", size=16)
    return "arm", belief.unit


def _draw_posteriors(ax: Axes, belief: Belief, parameters: Floats, names: list[str]) -> None:
    low, high = belief.reward_range
    for arm, (first, second) in enumerate(parameters.T):
        if not (np.isfinite(first) and second > 0):
            continue  # a flat prior, before the arm's first reward
        posterior: Any = stats.norm(first, second)
        if belief.kind == "beta":
            posterior = stats.beta(first, second, low, high - low)
        x = np.linspace(posterior.ppf(0.0005), posterior.isf(0.0005), 300)
        colour, label = _colour(arm), names[arm] * (len(names) <= _MAX_NAMED)
        ax.plot(x, posterior.pdf(x), color=colour, label=label)
        ax.fill_between(x, posterior.pdf(x), color=colour, alpha=0.2, linewidth=0)
    ax.set_ylim(bottom=0)
    if belief.kind == "beta":
        ax.set_xlim(low, high)


def _draw_curves(ax: Axes, x: Any, values: Floats, names: list[str], **style: Any) -> None:
    for arm, name in enumerate(names):
        label = name * (len(names) <= _MAX_NAMED)
        ax.plot(x, values[:, arm], color=_colour(arm), label=label, **style)


def _draw_regions(ax: Axes, grid: Grid, values: Floats, names: list[str]) -> Axes:
    best = best_arms(values)
    colours = ["#ddd", *(_colour(arm) for arm in range(len(names)))]
    table, palette = best.reshape(len(grid.axes[1]), -1), ListedColormap(colours)
    ax.pcolormesh(
        *grid.axes, table, cmap=palette, vmin=-1.5, vmax=len(names) - 0.5, rasterized=True
    )
    shown = np.unique(best)[:_MAX_NAMED]
    patches = [Patch(color=colours[arm + 1], label=[*names, "a tie"][arm]) for arm in shown]
    ax.legend(handles=patches, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_concentration(
    mean: float = 0.5,
    ax: Axes | None = None,
    *,
    pulls: int = 500,
    runs: int = 2000,
    delta: float = 0.2,
    seed: int = 0,
) -> Axes:
    """How the average of an arm's rewards concentrates around its mean, within Hoeffding's bound.

    The bound says that after n pulls, the average is within sqrt(ln(2/δ) / 2n) of the mean with a
    probability of at least 1 - δ. The legend says how many runs are outside it at the end, and how
    many ever were. The second share keeps growing, which is why UCB's bonus has ln(t) in it.

    Args:
        mean: The probability that the arm pays 1.
        ax: Where to plot.
        pulls: The length of a run.
        runs: How many runs are counted. The first 60 are drawn.
        delta: The δ of the bound.
        seed: Fixes the rewards.
    """
    mean, delta = number("mean", mean, 0, 1), positive("delta", delta, high=1)
    n, rng, ax = np.arange(1, whole("pulls", pulls) + 1), generator(seed, "demo"), axes_or_new(ax)
    radius = np.sqrt(np.log(2 / delta) / (2 * n))
    at_end = ever = 0
    for run in range(whole("runs", runs)):
        averages = np.cumsum(rng.random(pulls) < mean) / n
        outside = np.abs(averages - mean) > radius
        at_end, ever = at_end + outside[-1], ever + outside.any()
        if run < 60:
            ax.plot(n, averages, color=ARM_COLOURS[int(outside.any())], linewidth=0.7, alpha=0.5)
    band = f"Hoeffding's bound, δ = {delta:g}"
    ax.plot(n, mean - radius, color="black")
    ax.plot(n, mean + radius, color="black", label=band)
    ax.axhline(mean, color="black", linewidth=1, linestyle="--", label="the true mean")
    ax.plot([], [], color=ARM_COLOURS[0], label=f"always inside: {1 - ever / runs:.0%}")
    ax.plot([], [], color=ARM_COLOURS[1], label=f"outside at some time: {ever / runs:.0%}")
    ax.plot([], [], " ", label=f"outside at the end: {at_end / runs:.0%}")
    ax.set_ylim(max(mean - 5 * radius[-1], 0), min(mean + 5 * radius[-1], 1))
    return finish(ax, f"Averages of an arm with mean {mean:g}", "pulls", "average reward")


def _colour(arm: int | np.integer) -> str:
    return ARM_COLOURS[arm % len(ARM_COLOURS)]
