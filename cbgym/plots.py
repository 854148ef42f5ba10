"""Plots of results and of beliefs. Each takes Matplotlib axes, or makes them, and returns them."""

from cbgym.reports.belief_plots import plot_beliefs, plot_concentration
from cbgym.reports.interval_plots import plot_lifts
from cbgym.reports.panels import plot_panels
from cbgym.reports.plots import (
    plot_arms,
    plot_metric,
    plot_optimal,
    plot_regret,
    plot_reward,
    plot_spread,
)
from cbgym.reports.sweeps import plot_parameter

__all__ = [
    "plot_arms",
    "plot_beliefs",
    "plot_concentration",
    "plot_lifts",
    "plot_metric",
    "plot_optimal",
    "plot_panels",
    "plot_parameter",
    "plot_regret",
    "plot_reward",
    "plot_spread",
]
