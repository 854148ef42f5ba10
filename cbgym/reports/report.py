"""Results as HTML: one page that needs no other file, or a short view for a notebook."""

import base64
import collections
import functools
import io
import math
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from cbgym.base.files import atomic, require_new
from cbgym.reports import plots
from cbgym.reports.sweeps import plot_parameter, sweep
from cbgym.results.labels import split_label
from cbgym.results.measurements import Measurements
from cbgym.results.study import BASELINE, StudyMeasurements
from cbgym.results.versions import package_versions

_MAX_LINES = 10  # in one plot
_MAX_IN_FULL = 4  # environments; a larger study gets only the main plots
_MAX_PLOTTED = 24  # environments


def write_report(
    results: Measurements | StudyMeasurements[Measurements], path: Path, force: bool
) -> None:
    """Write the page."""
    require_new(path, force)
    study = results if isinstance(results, StudyMeasurements) else None
    environments = {results.env: results} if isinstance(results, Measurements) else results
    draw = _figures if len(environments) <= _MAX_IN_FULL else _main_figures
    page = template("page").render(
        title=results.title,
        study=study,
        sweeps=_sweeps(study, study) if study else [],
        sections=[
            _section(label, each, draw if i < _MAX_PLOTTED else None)
            for i, (label, each) in enumerate(environments.items())
        ],
        packages=next(iter(environments.values())).packages or package_versions(),
    )
    with atomic(path) as file:
        file.write(page.encode())


def notebook_view(results: Measurements | StudyMeasurements[Measurements]) -> str:
    """The main table, and for one environment its regret plot."""
    if isinstance(results, StudyMeasurements):
        return template("notebook").render(title=results.title, study=results)
    section = _section("", results, lambda _, best: [_picture("Regret", plots.plot_regret, best)])
    return template("notebook").render(title=results.title, section=section)


def _section(label: str, results: Measurements, draw: Callable[..., Any] | None) -> dict[str, Any]:
    section = {"label": label, "results": results, "rows": [], "figures": []}
    if not results.runs:
        return section
    table = results.summary().loc[:, :"seeds"].join(results.compare().drop(columns="seeds"))
    table = table.sort_values("regret", kind="stable")
    ranked = list(table.index)
    if results.settings.get("kind") and len(ranked) > 1:  # it is there only to scale the scores
        ranked = [label for label in ranked if label != BASELINE]
    best = results.select(_leaders(ranked, results.runs))
    return section | {
        "rows": table.reset_index().to_dict("records"),
        "figures": draw(results, best) if draw else [],
        "reward_form": _common_form(table.average_reward.abs().max()),
        "extras": _extras(results),
        "plotted": len(best.runs),
        "unplotted": len(ranked) - len(best.runs),
    }


def _extras(results: Measurements) -> dict[str, dict[str, float]]:
    """By heading, each agent's mean of each metric, and its running time where that is known."""
    names = {**{name: name for name in results.metrics}, "seconds": "Seconds a run"}
    means = {
        heading: {label: float(values.mean()) for label, values in results.final(name).items()}
        for name, heading in names.items()
    }
    return {
        heading: each for heading, each in means.items() if not all(map(math.isnan, each.values()))
    }


def _leaders(ranked: Iterable[str], order: Iterable[str]) -> list[str]:
    """The agents to plot: the best of each grid, then the second best, and so on."""
    seen: collections.Counter[str] = collections.Counter()
    places = {}
    for label in ranked:
        family = split_label(label)[0]
        places[label] = seen[family]
        seen[family] += 1
    chosen = sorted(places, key=places.__getitem__)[:_MAX_LINES]
    return [label for label in order if label in chosen]


def _main_figures(results: Measurements, best: Measurements) -> list[tuple[str, str]]:
    spread = "Final regret: a dot for each seed, with the quartiles and median."
    return [
        _picture("Cumulative regret; lower is better.", plots.plot_regret, best),
        _picture(spread, plots.plot_spread, best),
        *(_picture(f"The metric {name}.", plots.plot_metric, best, name) for name in best.metrics),
        *_sweeps(results, results.runs),
    ]


def _figures(results: Measurements, best: Measurements) -> list[tuple[str, str]]:
    leader = str(best.summary().regret.idxmin())
    log = "Regret on log axes, where linear regret has a slope of 1."
    figures = [
        *_main_figures(results, best),
        _picture(log, plots.plot_regret, best, log=True),
        _picture("The reward of a round, as time goes on.", plots.plot_reward, best),
        _picture("How often the choice was a best one.", plots.plot_optimal, best),
    ]
    if best.runs[leader].pulls.size:
        figures += [
            _picture(f"The arms that {leader} played.", plots.plot_arms, best, agent=leader)
        ]
    return figures


def _sweeps(
    results: Measurements | StudyMeasurements[Measurements], labels: Iterable[str]
) -> list[tuple[str, str]]:
    """A plot for each parameter of which the labels hold several values, if it can be read."""
    values = collections.defaultdict(set)
    for label in labels:
        for name, value in split_label(label)[1].items():
            values[name].add(value)
    return [
        _picture(f"Final regret against {name}.", plot_parameter, results, name)
        for name, seen in values.items()
        if len(seen) > 1 and 0 < len(sweep(results, name)) <= 2 * _MAX_LINES
    ]


def _picture(
    caption: str, plot: Callable[..., object], *arguments: Any, **options: Any
) -> tuple[str, str]:
    """A caption, and a plot as an SVG image in a `data:` URL."""
    figure, drawing = Figure(figsize=(6.4, 3.5), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in any script
        warnings.filterwarnings("ignore", "Data has no positive values")
        axes = figure.subplots()
        plot(*arguments, ax=axes, **options)
        axes.set_title("")  # the heading and the caption say it
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return caption, f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"


def _common_form(largest: float) -> str:
    """A format for a column, which gives its largest number four digits."""
    digits = math.floor(math.log10(largest)) if 0 < largest < math.inf else 0
    return f"z,.{max(0, 3 - digits)}f"


def _number(value: float, form: str = "") -> str:
    if math.isnan(value):
        return "–"
    return format(value, form or (",.1f" if abs(value) >= 1 or not value else ".2g"))


@functools.cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(f"{name}.html")
