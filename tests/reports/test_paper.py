"""Grid columns, fair tuning, and a paper's table and figure."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import cbgym
from cbgym import plots


def test_grid_values_are_columns(made_up):
    finals = {"a:alpha=0.5:k=x": [1], "a:alpha=2:k=y": [2], "b": [3]}
    table = cbgym.StudyResults("", {f"e:k={k}": made_up(finals) for k in (2, 4)}).summary()
    assert table.algorithm.tolist() == ["a", "a", "b"] * 2
    assert table.query("alpha == 2")[["k", "env_k"]].to_numpy().tolist() == [["y", 2], ["y", 4]]


def test_a_setting_is_chosen_on_some_seeds_and_reported_on_the_others(made_up, tmp_path):
    results = made_up({"a:x=1": [1, 2, 50, 70], "a:x=2": [3, 4, 0, 0], "b": [9, 9, 7, 5]})
    results.tuned(2).save(tmp_path)
    tuned = cbgym.load_results(tmp_path)
    assert tuned.summary()[["regret", "seeds"]].to_numpy().tolist() == [[60, 2], [6, 2]]
    assert (list(tuned.runs), tuned.seeds, tuned.summary().x["a"]) == (["a", "b"], [2, 3], 1)
    assert results.tuned([2, 3]).summary().loc["a", ["x", "regret"]].tolist() == [2, 3.5]
    assert results.tuned(2, higher_is_better=True).parameters("a") == {"x": 2}
    with pytest.raises(ValueError, match="before tuning"):
        plots.plot_arms(tuned)
    for seeds in (4, [7], []):
        with pytest.raises(ValueError, match="leave others to report on"):
            results.tuned(seeds)


def test_the_table_has_means_standard_errors_and_escaped_names(made_up):
    one = made_up({"a_1": [1, 3], "[b] & 5%": [10, 16]})
    study = cbgym.StudyResults("", {"one": one, "two": made_up({"a_1": [2]}, benchmark="policy")})
    assert study.to_latex(labels={"one": r"R&D, $\sigma_1$"}).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Agent & R\&D, $\sigma_1$ & two \\",
        r"\midrule",
        r"a\_1 & $\mathbf{2.0 \pm 1.0}$ & $\mathbf{2.00}$ \\",
        r"{[}b] \& 5\% & $13.0 \pm 3.0$ & -- \\",
        r"\midrule",
        r"Benchmark & best-arm & policy \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    text = one.to_latex(digits=0, labels={"a_1": "ε: $5 or $10"})
    assert r"$\epsilon$: \$5 or \$10 & $\mathbf{2 \pm 1}$" in text
    assert "Regret against the best arm of each round" in text


def test_three_panels_and_one_legend_fit_a_page(made_up):
    names = [f"an agent with a long name:k={k}" for k in range(6)]
    runs = {"x": names, "y": names[::-1], "z": names[3:]}
    study = {env: made_up({n: [1000, 3000] for n in agents}) for env, agents in runs.items()}
    figure = plots.plot_panels(study, labels={names[0]: r"UCB($\alpha$)", "y": "Second"})
    figure.draw_without_rendering()
    plt.close(figure)
    (legend,), drawn = figure.legends, figure.get_tightbbox()
    assert figure.get_figwidth() == 6.75
    assert 0 <= drawn.x0 < drawn.x1 <= 6.75 and 0 <= drawn.y0 < drawn.y1 <= figure.get_figheight()
    assert [ax.get_title() for ax in figure.axes] == ["x", "Second", "z"]
    assert (len(legend.texts), legend.texts[0].get_text()) == (6, r"UCB($\alpha$)")
    assert not any(ax.get_legend() for ax in figure.axes)
    colours = [[line.get_color() for line in ax.lines] for ax in figure.axes]
    assert colours[1:] == [colours[0][::-1], colours[0][3:]]
    assert np.ptp([ax.get_position().y0 for ax in figure.axes]) < 1e-9


def test_labels_that_name_nothing_are_refused(made_up):
    with pytest.raises(ValueError, match="did you mean 'linucb'"):
        made_up({"linucb": [1]}).plot(labels={"linucv": "LinUCB"})
