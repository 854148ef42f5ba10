"""What `run` and studies return: measurements, with methods that plot, report and save them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cbgym.results.curves import CurveCollector, Curves
from cbgym.results.measurements import Measurements
from cbgym.results.study import StudyMeasurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from cbgym.reports.names import Labels
    from cbgym.reports.plots import Bounds


class _Reported:
    """The views that the results of a run and of a study share."""

    def report(self: Any, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one HTML file with the tables and plots. Only `force` replaces a file."""
        from cbgym.reports.report import write_report

        write_report(self, Path(path), force)

    def to_latex(
        self: Any,
        *,
        metric: str = "regret",
        labels: "Labels | None" = None,
        digits: int | None = None,
        higher_is_better: bool | None = None,
    ) -> str:
        """A LaTeX table of each agent's final mean ± standard error, with the best in bold.

        Args:
            metric: `"regret"`, `"reward"`, `"seconds"` or one of the user's metrics.
            labels: The names to show for some agents and environments. They may hold
                `$mathematics$`; all other text is escaped.
            digits: Decimal places. By default, enough for two digits of the best agent's error.
            higher_is_better: By default, true only for `"reward"`.
        """
        from cbgym.reports.latex import latex_table

        environments = self if isinstance(self, Mapping) else {self.env: self}
        return latex_table(environments, metric, labels, digits, higher_is_better)

    def _repr_html_(self: Any) -> str:
        from cbgym.reports.report import notebook_view

        return notebook_view(self)


class Results(Measurements, _Reported):
    """The curves of every agent on one environment, by label."""

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        log: bool = False,
        bounds: "Bounds | None" = None,
        labels: "Labels | None" = None,
    ) -> "Axes":
        """Mean cumulative regret with 95% bands. `cbgym.plots` has this plot and the others."""
        from cbgym.reports.plots import plot_regret

        return plot_regret(self, ax, log=log, bounds=bounds, labels=labels)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the curves, not the logs, for `load_results`. Only `force` replaces results."""
        from cbgym.results.storage import save_results

        save_results(self, Path(folder), force)


class StudyResults(StudyMeasurements[Results], _Reported):
    """The `Results` of each environment, by label."""

    def plot(self, **options: Any) -> "Figure":
        """A panel for each environment, at a paper's size. See `cbgym.plots.plot_panels`."""
        from cbgym.reports.panels import plot_panels

        return plot_panels(self, **options)


def load_results(folder: str | os.PathLike[str]) -> Any:
    """The `Results` that a run saved, or the `StudyResults` of a study, finished or not."""
    from cbgym.results.storage import read_manifest, read_runs

    manifest = read_manifest(Path(folder))
    runs = read_runs(Path(folder), manifest)
    if manifest["study"] is None and not runs:
        raise FileNotFoundError(f"the runs of {folder} are missing from {Path(folder, 'runs')}")
    return assemble(manifest, runs)


def assemble(manifest: Mapping[str, Any], runs: Mapping[str, Curves]) -> Any:
    """The results that a manifest describes. An agent that failed is given no curves."""
    environments = {}
    for env, fields in manifest["environments"].items():
        fields = {**fields, "rounds": np.array(fields["rounds"]), "packages": manifest["packages"]}
        found = {
            label: CurveCollector([runs[key]]).curves(fields["seeds"])
            for label, key in fields.pop("keys").items()
            if key in runs and label not in fields["failures"]
        }
        environments[env] = Results(**fields, runs=found)
    if manifest["study"] is None:
        return environments.popitem()[1]
    return StudyResults(manifest["study"], environments)
