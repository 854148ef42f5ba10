"""`cbgym compare`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.table import Column
from rich.text import Text
from typer import Argument, Option

from cbgym.cli.options import Decimal, Header, Sheet
from cbgym.cli.output import check_folder, decimal_places, narrow_table, save_with_plot

if TYPE_CHECKING:
    import pandas as pd


def command(
    path: Annotated[
        str, Argument(metavar="FILE", help="A table with a row for each visitor, or any log.")
    ],
    control: Annotated[
        str | None, Option(help="The arm to compare with.", show_default="control, or the first")
    ] = None,
    confidence: Annotated[float, Option(help="How often no verdict is ever wrong.")] = 0.95,
    action: Annotated[str | None, Option(help="The column of arms, or variants.")] = None,
    reward: Annotated[str | None, Option(help="The column of clicks or revenue.")] = None,
    cost: Annotated[str | None, Option(help="A column of costs, in place of rewards.")] = None,
    probability: Annotated[str | None, Option(help="The column of propensities, if any.")] = None,
    weighted: Annotated[
        bool | None, Option(help="Weight by 1 / propensity.", show_default="where needed")
    ] = None,
    header: Header = True,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Annotated[Path | None, Option(help="A folder for the plot and the CSV.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the files in --out.")] = False,
) -> None:
    """Say which arms beat a control, in an A/B test or a bandit's log."""
    from cbgym.offline.arm_comparison import compare_arms

    check_folder(out, "comparison", force)
    table = compare_arms(
        path,
        control,
        confidence=confidence,
        weighted=weighted,
        action=action,
        reward=reward,
        cost=cost,
        probability=probability,
        header=header,
        sheet=sheet,
        decimal=decimal,
    )
    _show(table, f"{100 * confidence:g}% interval")
    if out is not None:
        from cbgym.reports.interval_plots import plot_lifts

        save_with_plot(
            table, out / "comparison", partial(plot_lifts, table), 0.9 + 0.4 * len(table)
        )


def _show(table: "pd.DataFrame", interval: str) -> None:
    control, headings = table.attrs["control"], ("rounds", "mean", interval, "lift", interval)
    shown = narrow_table(Column("arm", overflow="fold"), (*headings, "verdict"))
    places = decimal_places(table)
    for arm, row in table.iterrows():
        mean, low, high = (f"{row[name]:.{places}f}" for name in ("mean", "low", "high"))
        lift, least, most = (f"{row[f'lift{end}']:+.{places}f}" for end in ("", "_low", "_high"))
        lifts = ("", "", "control") if arm == control else (lift, f"{least} to {most}", row.verdict)
        rounds = f"{table.attrs['rounds'][arm]:,}"
        shown.add_row(Text(str(arm)), rounds, mean, f"{low} to {high}", *lifts)
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(shown)
    for note in table.attrs["notes"]:
        console.print(f"Note: {note}")
    for verdict in ("better", "worse"):
        if arms := ", ".join(map(str, table.index[table["verdict"] == verdict])):
            console.print(f"{verdict.capitalize()} than {control}: {arms}.")
    if (table["verdict"] == "unclear").all():
        console.print(f"No arm is shown to differ from {control} yet. You may look again any time.")
