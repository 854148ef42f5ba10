"""Plots of results. Each takes Matplotlib axes, or makes them, and returns them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from cbgym.base.arguments import choice
from cbgym.base.arrays import Floats, Ints
from cbgym.reports.names import Labels
from cbgym.reports.style import Styles, axes_or_new, axis_name, far_apart, finish, plain_text
from cbgym.results.curves import mean_interval
from cbgym.results.measurements import Measurements

Bounds = Mapping[str, ArrayLike | Callable[[Ints], ArrayLike]]

_HATCHES = ("", "//", "", "..", "", "\\\\", "")
_WINDOWS = 50


def plot_regret(
    results: Measurements,
    ax: Axes | None = None,
    *,
    log: bool = False,
    bounds: Bounds | None = None,
    labels: Labels | None = None,
) -> Axes:
    """Mean cumulative regret with 95% bands.

    Args:
        results: What to plot.
        ax: Where to plot it.
        log: Whether both axes are logarithmic.
        bounds: Lines to draw beside the curves, by label: each a function of an array of rounds,
            or its values at `results.rounds`.
        labels: The names to show in place of some agents' labels. They may hold `$mathematics$`.
    """
    return plot_metric(results, "regret", ax, log=log, bounds=bounds, labels=labels)


def plot_metric(
    results: Measurements,
    metric: str,
    ax: Axes | None = None,
    *,
    log: bool = False,
    bounds: Bounds | None = None,
    labels: Labels | None = None,
) -> Axes:
    """The mean of one of the user's metrics, with 95% bands. The options are `plot_regret`'s."""
    curves, styles = results.curves(metric), Styles(labels, results.runs)
    ax = axes_or_new(ax)
    draw_curves(ax, results.rounds, curves, styles, log, bounds)
    return finish(ax, results.env, "round", axis_name(metric, results))


def draw_curves(
    ax: Axes,
    rounds: Ints,
    curves: Mapping[str, Floats],
    styles: Styles,
    log: bool,
    bounds: Bounds | None = None,
) -> None:
    """Draw each agent's mean and band, and any bounds."""
    if log:
        ax.set_xscale("log")
        ax.set_yscale("log", nonpositive="clip")
    means = _bands(ax, {label: (rounds, each) for label, each in curves.items()}, styles)
    for i, (label, bound) in enumerate((bounds or {}).items()):
        values = np.asarray(bound(rounds) if callable(bound) else bound, np.float64)
        if values.shape not in ((), rounds.shape):
            need = f"a value for each of the {len(rounds)} checkpoints"
            raise ValueError(f"the bound {label!r} needs {need}, got shape {values.shape}")
        means = np.append(means, values)
        dashes = (6, 2, *(1, 2) * i)
        line = np.broadcast_to(np.where(log & (values <= 0), np.nan, values), rounds.shape)
        ax.plot(rounds, line, color="0.4", linewidth=1, dashes=dashes, label=plain_text(label))
    if log and (means > 0).any():  # a band that reaches zero must not stretch the axis
        ax.set_ylim(bottom=means[means > 0].min() / 1.5)


def plot_reward(
    results: Measurements, ax: Axes | None = None, *, labels: Labels | None = None
) -> Axes:
    """The average reward of a round, in each of about 50 windows, with 95% bands."""
    ax = axes_or_new(ax)
    rates = {label: _rates(results.rounds, each) for label, each in results.reward.items()}
    _bands(ax, rates, Styles(labels, rates))
    return finish(ax, results.env, "round", "average reward")


def plot_optimal(
    results: Measurements, ax: Axes | None = None, *, labels: Labels | None = None
) -> Axes:
    """The share of choices that were of a best arm, in each window, with 95% bands."""
    ax = axes_or_new(ax)
    rates = {label: _rates(results.rounds, c.optimal) for label, c in results.runs.items()}
    _bands(ax, rates, Styles(labels, rates))
    ax.set_ylim(0, 1.02)
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return finish(ax, results.env, "round", "share of optimal choices")


def plot_arms(results: Measurements, ax: Axes | None = None, *, agent: str | None = None) -> Axes:
    """One agent's share of pulls for each arm, in each window. By default the first agent's."""
    agent = choice("agent", next(iter(results.runs), "") if agent is None else agent, results.runs)
    if not len(pulls := results.runs[agent].pulls.T):
        raise ValueError("pulls are kept only for all seeds together; plot them before tuning")
    ax = axes_or_new(ax)
    rounds, rates = _rates(results.rounds, pulls * results.rounds[-1] / pulls[:, -1].sum())
    names = results.settings.get("arm_names") or [f"arm {arm}" for arm in range(len(pulls))]
    ranked = np.argsort(-pulls[:, -1], kind="stable")
    n_shown = len(pulls) if len(pulls) <= len(_HATCHES) else len(_HATCHES) - 1
    shown, rest = np.sort(ranked[:n_shown]), ranked[n_shown:]
    layers = [(names[arm], rates[arm]) for arm in shown]
    layers += [(f"{len(rest)} others", rates[rest].sum(axis=0))] if len(rest) else []
    labels, shares = zip(*layers, strict=True)
    colours = colormaps["cividis"](np.linspace(0, 0.9, len(layers)))
    areas = ax.stackplot(rounds, shares, labels=map(plain_text, labels), colors=colours)
    for area, hatch in zip(areas, _HATCHES, strict=False):
        area.set(hatch=hatch, edgecolor="white", linewidth=0.5)
    ax.margins(0)
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return finish(ax, agent, "round", "share of pulls", reverse=True)


def plot_spread(
    results: Measurements, ax: Axes | None = None, *, labels: Labels | None = None
) -> Axes:
    """Each run's final regret as a dot, with a box from quartile to quartile and the median."""
    styles, ax, jitter = Styles(labels, results.runs), axes_or_new(ax), np.random.default_rng(0)
    for i, (label, regret) in enumerate(results.regret.items()):
        final, (low, median, high) = regret[:, -1], np.percentile(regret[:, -1], [25, 50, 75])
        heights = i + jitter.uniform(-0.2, 0.2, len(final))
        many = len(final) > 500
        dots = {"s": 3 if many else 14, "alpha": 0.6, "linewidths": 0, "rasterized": many}
        ax.scatter(final, heights, color=styles.line(label)["color"], **dots)  # type: ignore[arg-type]
        ax.barh(i, high - low, 0.6, low, fill=False, edgecolor="0.25", linewidth=0.8)
        ax.vlines(median, i - 0.3, i + 0.3, color="black", linewidth=1.8)
    ax.use_sticky_edges = False
    if far_apart([regret[:, -1] for regret in results.regret.values()]):
        ax.set_xscale("log")
    ax.set_yticks(range(len(results.runs)), map(styles.name, results.runs))
    ax.yaxis.set_inverted(True)
    return finish(
        ax, results.env, f"{results.regret_name}, after {results.rounds[-1]:,} rounds", ""
    )


def _rates(rounds: Ints, totals: Floats) -> tuple[Floats, Floats]:
    """The middles of evenly wide windows, and how much the totals grow per round in each."""
    ends = np.unique(np.searchsorted(rounds, np.linspace(0, rounds[-1], _WINDOWS + 1)[1:].round()))
    widths = np.diff(rounds[ends], prepend=0)
    return rounds[ends] - (widths - 1) / 2, np.diff(totals[:, ends], prepend=0) / widths


def _bands(ax: Axes, curves: Mapping[str, tuple[Any, Floats]], styles: Styles) -> Floats:
    """Draw the mean of each agent's runs, and return all the means."""
    means, shade = np.empty(0), 0.6 / max(3.5, len(curves))  # many bands must not hide the lines
    for i, (label, (rounds, runs)) in enumerate(curves.items()):
        runs = np.where(np.isfinite(runs), runs, np.nan)
        mean, low, high = mean_interval(runs)
        if np.isnan(mean).all():  # a metric that does not apply to this agent
            continue
        style, means = styles.line(label), np.append(means, mean)
        marks = (0.03 + 0.15 * i / len(curves), 0.18) if len(mean) > 10 else None
        ax.plot(rounds, mean, markevery=marks, **style)
        # With two or three seeds a band is very wide, so the axis covers only the runs themselves.
        ends = np.nan_to_num([low, high], nan=float(np.nanmean(mean))).clip(
            np.nanmin(runs), np.nanmax(runs)
        )
        ax.update_datalim([(rounds[-1], ends.min()), (rounds[-1], ends.max())])
        limits = ax.dataLim.frozen()
        ax.fill_between(rounds, low, high, color=style["color"], alpha=shade, linewidth=0)
        ax.dataLim.set(limits)
    return means
