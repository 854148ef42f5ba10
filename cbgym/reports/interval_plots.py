"""Estimates with their intervals, a row for each arm or agent."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

_COLOURS = {"better": "#009E73", "worse": "#D55E00", "unclear": "#666666"}


def plot_lifts(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each arm's lift over the control, with its interval and verdict, from `compare_arms`."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 0.9 + 0.4 * len(table)), layout="constrained")[1]
    control = table.attrs.get("control")
    arms = table[table.index != control]
    labels = [f"{arm} ({verdict})" for arm, verdict in arms["verdict"].items()]
    colours = arms["verdict"].map(_COLOURS).tolist()
    _draw_rows(ax, arms[["lift", "lift_low", "lift_high"]], 0, labels, colours)
    name = "the control" if control is None else control
    ax.set_xlabel(f"mean reward minus that of {name}", parse_math=False)
    return ax


def plot_estimates(table: pd.DataFrame, baseline: str, title: str, ax: Axes) -> None:
    """The estimates in a `Leaderboard`'s table, against the row called `baseline`."""
    is_weak = table["warnings"] != ""
    labels = [f"{agent} (weak)" if weak else str(agent) for agent, weak in is_weak.items()]
    colours = np.where(is_weak, "#D55E00", "#0072B2").tolist()
    _draw_rows(ax, table[["value", "low", "high"]], table["value"][baseline], labels, colours)
    ax.set(title=title, xlabel="estimated reward per round")


def _draw_rows(
    ax: Axes, rows: pd.DataFrame, reference: float, labels: list[str], colours: list[str]
) -> None:
    places, (value, low, high) = np.arange(len(rows)), rows.to_numpy().T
    ax.axvline(reference, color="grey", linestyle="--", linewidth=1)
    ax.hlines(places, low, high, colors=colours, linewidth=2)
    ax.scatter(value, places, c=colours, zorder=3)
    ax.set_yticks(places, labels, parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
