import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import cbgym
from cbgym import plots


@pytest.fixture
def ax():
    return Figure().subplots()


def texts(ax):
    """The text that a plot really shows."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawing, format="svg")
    found = ElementTree.fromstring(drawing.getvalue()).findall(".//{*}text")
    return {(node.text or "").strip("\u200b") for node in found}


def test_regret_has_its_mean_its_band_and_its_bounds(made_up, ax):
    finals = [10, 20, 60]
    bounds = {"function": lambda t: cbgym.bounds.minimax_lower(t, 2), "values": np.arange(100)}
    assert made_up({"a": finals}).plot(ax, log=True, bounds=bounds) is ax
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx([30, 10 / 27, 99])
    corners = ax.collections[0].get_paths()[0].vertices
    ends = corners[corners[:, 0] == 100, 1]
    band = stats.t.interval(0.95, 2, 30, stats.sem(finals))
    assert (ends.min(), ends.max()) == pytest.approx(band)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert {"a", "function", "values", "10", "100"} <= texts(ax)
    with pytest.raises(ValueError, match=r"'short' needs .* 100 "):
        made_up({"a": finals}).plot(ax, bounds={"short": [1, 2]})


def test_rates_are_those_of_each_window(made_up):
    results = made_up({"a": [1, 2]})
    reward, optimal, arms = Figure().subplots(3)
    assert set(plots.plot_reward(results, reward).lines[0].get_ydata()) == {0.5}
    rounds, shares = plots.plot_optimal(results, optimal).lines[0].get_data()
    assert np.array_equal(shares, rounds > 40)
    first = plots.plot_arms(results, arms).collections[0].get_paths()[0]
    assert first.contains_points([(20, 0.9), (20, 1.1), (60, 0.1)]).tolist() == [True, False, False]


def test_the_spread_shows_every_run(made_up, ax):
    plots.plot_spread(made_up({"a": [1, 5, 9]}), ax)
    assert ax.collections[0].get_offsets()[:, 0].tolist() == [1, 5, 9]
    assert (ax.patches[0].get_x(), ax.patches[0].get_width()) == (3, 4)


def test_a_parameter_is_read_from_agents_or_environments(made_up):
    agents, environments = Figure().subplots(2)
    results = made_up({"u:alpha=10": [4, 6], "u:alpha=0.1": [1, 3], "other": [9, 9]})
    line = plots.plot_parameter(results, "alpha", agents).lines[0]
    assert line.get_xydata().tolist() == [[0.1, 2], [10, 5]]
    assert agents.get_xscale() == "log"
    study = cbgym.StudyResults("", {f"e:k={k}": made_up({"a": [k, 3 * k]}) for k in (2, 4)})
    line = plots.plot_parameter(study, "k", environments).lines[0]
    assert line.get_xydata().tolist() == [[2, 4], [4, 8]]
    with pytest.raises(ValueError, match="name:beta=value"):
        plots.plot_parameter(results, "beta")


def test_a_grid_from_zero_over_decades_is_spread_evenly(made_up, ax):
    values = [0, 0.1, 1, 10]
    plots.plot_parameter(made_up({f"u:alpha={x}": [1, 2] for x in values}), "alpha", ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "0.1", "1", "10"]
    steps = np.diff(ax.transData.transform([(x, 1) for x in values])[:, 0])
    assert steps.max() < 1.2 * steps.min()


def test_the_band_of_two_seeds_does_not_flatten_the_curves(made_up, ax):
    low, high = made_up({"a": [10, 500]}).plot(ax).get_ylim()
    assert -50 < low < 0 < 500 < high < 550


def test_lines_differ_without_colour(made_up, ax):
    made_up({str(i): [i, i] for i in range(20)}).plot(ax)
    assert len({(line.get_linestyle(), line.get_marker()) for line in ax.lines}) == 20


@pytest.mark.parametrize("plot", ["regret", "reward", "optimal", "spread"])
def test_labels_stay_text(made_up, ax, plot):
    labels = ["$5 or $10", r"$\nonsense{$", "_hidden", "<b>&amp;", r"\$x\$"]
    results = made_up({label: [1, 2] for label in labels}, env="$x^2$")
    assert {*labels, "$x^2$"} <= texts(getattr(plots, f"plot_{plot}")(results, ax))


def test_names_of_arms_and_values_stay_text(made_up):
    results = made_up({"$a$:k=$1$": [1], "$a$:k=_2": [2]}, settings={"arm_names": ["$1-$5", "_b"]})
    assert {"$1-$5", "_b"} <= texts(plots.plot_arms(results, Figure().subplots()))
    assert {"$a$", "$1$", "_2"} <= texts(plots.plot_parameter(results, "k", Figure().subplots()))
