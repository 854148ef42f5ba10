"""What all plots share: the look of lines, the text of labels, and the axes."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from cbgym.base.arrays import Floats
from cbgym.reports.colours import AGENT_COLOURS
from cbgym.reports.names import MATH, Labels, check_labels
from cbgym.results.measurements import Measurements

# Dashes and markers tell the lines apart when they are printed in grey.
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv*PX<>"
_SUFFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


class Styles:
    """The look and the name of each line. Plots that share one draw an agent alike.

    Args:
        labels: The name to show for some of the labels.
        known: The labels of what is plotted.
        size: The width of lines and markers, as a share of the usual.
    """

    def __init__(self, labels: Labels | None, known: Iterable[str], size: float = 1.0) -> None:
        self._labels, self._size = check_labels(labels, known), size
        self._order: dict[str, int] = {}

    def name(self, label: str, width: int = 30) -> str:
        """The text for a label. Only a name that was given for it may hold `$mathematics$`."""
        name = self._labels.get(label, label)
        return name if label in self._labels and MATH.search(name) else plain_text(name, width)

    def line(self, label: str) -> dict[str, Any]:
        """Matplotlib's options for this label's line."""
        i = self._order.setdefault(label, len(self._order))
        cycles = {"color": AGENT_COLOURS, "linestyle": _DASHES, "marker": _MARKERS}
        sizes = {"markersize": 5 * self._size, "linewidth": 1.5 * self._size}
        look = {key: cycle[i % len(cycle)] for key, cycle in cycles.items()}
        return {"label": self.name(label), **sizes, **look}


def axis_name(metric: str, *parts: Measurements) -> str:
    """The name of a metric, with its benchmark if it is regret."""
    if metric != "regret":
        return {"reward": "cumulative reward"}.get(metric) or plain_text(metric)
    names = {each.regret_name for each in parts}
    name = names.pop() if len(names) == 1 else "regret against each problem's benchmark"
    return textwrap.fill(name, 24)


def far_apart(groups: list[Floats]) -> bool:
    """Whether a log axis can show every value, and a linear one would crowd the small groups."""
    means = [group.mean() for group in groups]
    return bool(groups and np.concatenate(groups).min() > 0 and max(means) >= 15 * min(means))


def plain_text(label: object, width: int = 30) -> str:
    """A label that Matplotlib shows as it is: not as mathematics, and not left out for a `_`."""
    printable = "".join(c if c.isprintable() else " " for c in str(label))
    wrapped = textwrap.fill(printable, width, max_lines=3, placeholder="…")
    return re.sub("^_", "\u200b_", wrapped).replace("$", r"\$")


def _tick(value: float, _position: float) -> str:
    """2500 as 2.5k."""
    size, suffix = next((p for p in _SUFFIXES if abs(value) >= p[0]), (1, ""))
    return f"{round(value / size, 12):z.6g}{suffix}".replace("-", "−")


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(7.5, 4.2), layout="constrained")[1]


def finish(ax: Axes, title: str, x: str, y: str, reverse: bool = False) -> Axes:
    """Add the title, the axes' names, ticks and a legend."""
    ax.set(title=plain_text(title, 60), xlabel=plain_text(x, 80), ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if x == "round":
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 2.5, 5, 10]))
    for axis, (low, high) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        if axis.get_scale() == "log":
            axis.set_major_locator(ticker.LogLocator(subs=[1] if high > 1000 * low else [1, 3]))
        if log := axis.get_scale() in ("log", "symlog"):
            axis.set_minor_locator(ticker.NullLocator())
            axis.set_label_text(f"{axis.get_label_text()} (log scale)")
        if log or type(axis.get_major_formatter()) is ticker.ScalarFormatter:
            axis.set_major_formatter(_tick)
    if ax.get_legend_handles_labels()[0]:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(frameon=False, handlelength=3, fontsize="small", reverse=reverse, **place)
    return ax
