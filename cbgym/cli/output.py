"""What the commands share in printing a table of intervals and writing to `--out`."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Column, Table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def check_folder(out: Path | None, name: str | None = None, force: bool = False) -> None:
    """Refuse an `--out` that is a file, or that holds earlier files with this name."""
    if out is not None and out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file")
    if out is not None and name and not force and any(out.glob(f"{name}.*")):
        raise ValueError(f"{out} holds an earlier {name}; add --force to replace it")


def check_file(path: Path, option: str, force: bool) -> None:
    """Refuse a file to write that is a folder, or that exists and may not be replaced."""
    if path.is_dir():
        raise ValueError(f"{option} must be a file, and {path} is a folder")
    if path.exists() and not force:
        raise ValueError(f"{path} exists; choose another name, or add --force to replace it")


def narrow_table(first: Column, headings: Iterable[str], title: str | None = None) -> Table:
    """An empty table, whose cells fold and are never cut short."""
    columns = (Column(heading, justify="right", overflow="fold") for heading in headings)
    return Table(
        first, *columns, title=title, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False
    )


def decimal_places(table: "pd.DataFrame") -> int:
    """Enough to show two digits of the narrowest interval from `low` to `high`."""
    width = min(filter(None, table["high"] - table["low"]), default=1)
    return max(0, 1 - math.floor(math.log10(width))) if width < math.inf else 4


def save_with_plot(
    table: "pd.DataFrame", stem: Path, draw: Callable[["Axes"], object], height: float
) -> None:
    """Write `stem.csv`, and `stem.png` with what `draw` draws, this many inches high."""
    from matplotlib.figure import Figure

    from cbgym.base.spreadsheets import write_csv

    plot, data = stem.with_suffix(".png"), stem.with_suffix(".csv")
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table.reset_index(), data)
    figure = Figure(figsize=(7, min(40, height)), layout="constrained")
    draw(figure.subplots())
    figure.savefig(plot, dpi=130)
    print(f"Plot: {plot}\nData: {data}")
