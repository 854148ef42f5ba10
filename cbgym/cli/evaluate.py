"""`cbgym evaluate`."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import Console
from rich.table import Column
from rich.text import Text
from typer import Argument, Option

from cbgym.agent.names import find_agent, split_list, split_settings
from cbgym.base.arguments import keywords
from cbgym.cli.options import Decimal, Header, Sheet
from cbgym.cli.output import check_file, check_folder, decimal_places, narrow_table, save_with_plot

if TYPE_CHECKING:
    import pandas as pd

_FEW_ARMS = 200  # for agents that keep a model of each arm
_NO_WINNER = "No agent is shown to beat the logger."


def command(
    path: Annotated[
        str,
        Argument(
            metavar="LOG", help="A table, Vowpal Wabbit text, dsjson, or a service's file or URL."
        ),
    ],
    agents: Annotated[
        str | None,
        Option(
            help="Names, bandit, file.py:Class or saved agents: linucb:alpha=0,model.npz.",
            show_default="bandit,linucb,epsilon-greedy,uniform; with many arms, bandit,uniform",
        ),
    ] = None,
    estimator: Annotated[
        str, Option(help="dr, ips, snips, dm, switch, shrinkage; to learn online, replay or dr-ns.")
    ] = "dr",
    interval: Annotated[
        str, Option(help="auto, likelihood, gaussian, bootstrap or sequence.")
    ] = "auto",
    confidence: Annotated[float, Option(help="How often each interval should hold.")] = 0.95,
    train_fraction: Annotated[float, Option(help="The share of rounds to learn from.")] = 0.5,
    action: Annotated[str | None, Option(help="The column of arms played.")] = None,
    reward: Annotated[str | None, Option(help="The column of rewards.")] = None,
    cost: Annotated[str | None, Option(help="A column of costs, in place of rewards.")] = None,
    probability: Annotated[
        str | None, Option(help="The column of propensities, or one for all rounds: 0.5.")
    ] = None,
    available: Annotated[str | None, Option(help="A column of available arms, as a|b|c.")] = None,
    lists: Annotated[str | None, Option(help="The column that names each slot's list.")] = None,
    depends_on: Annotated[
        str, Option(help="What a slot's reward depends on: above, list or position.")
    ] = "above",
    context: Annotated[str | None, Option(help="The context's columns, with commas.")] = None,
    arm_features: Annotated[
        Path | None, Option(help="A table of the arms' features, with a row for each.")
    ] = None,
    estimate_probabilities: Annotated[
        bool, Option("--estimate-probabilities", help="Estimate propensities that are missing.")
    ] = False,
    format: Annotated[
        str | None, Option(help="table, dsjson, vw-cb, vw-adf, vw-eval, vw-ccb or r6.")
    ] = None,
    header: Header = True,
    sheet: Sheet = None,
    decimal: Decimal = None,
    seed: Annotated[int, Option(help="For the split, the agents and the estimator.")] = 0,
    out: Annotated[Path | None, Option(help="A folder for the plot and the CSV.")] = None,
    save: Annotated[
        Path | None, Option(help="A file for the winner, fitted to the whole log: best.npz.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace --out and --save.")] = False,
) -> None:
    """Estimate what agents would have earned on a log."""
    from cbgym.logs.scan import scan_log
    from cbgym.offline.comparison import NoNewRoundsError
    from cbgym.offline.selection import LOGGER, Leaderboard

    check_folder(out, "evaluation", force)
    if save is not None:
        check_file(save, "--save", force)
        if not save.absolute().parent.is_dir():
            raise ValueError(f"--save must be a file in a folder that exists, and {save} is not")
    candidates = {name: _candidate(name) for name in split_list(agents or "")}
    log = scan_log(
        path,
        action=action,
        reward=reward,
        cost=cost,
        probability=probability,
        available=available,
        lists=lists,
        context=None if context is None else split_list(context),
        arm_features=arm_features,
        estimate_probabilities=estimate_probabilities,
        format=format,
        header=header,
        sheet=sheet,
        decimal=decimal,
    )
    options = {"estimator": estimator, "interval": interval, "confidence": confidence, "seed": seed}
    if not candidates:
        dense = ["linucb", "epsilon-greedy"] if len(log.arms) <= _FEW_ARMS else []
        candidates = {name: _candidate(name) for name in ["bandit", *dense, "uniform"]}
    rank = functools.partial(
        Leaderboard, log, candidates, train_fraction, depends_on=depends_on, **options
    )
    try:
        leaderboard = rank()
    except NoNewRoundsError as error:
        fitted = [name for name, agent in candidates.items() if log.whole.learned_by(agent).all()]
        if not fitted or (len(fitted) == len(candidates) and (out or save)):
            raise
        for name in fitted:
            print(f"Not scored, {name}: {error}")
            del candidates[name]
        if not candidates:
            return
        leaderboard = rank()
    table, scored = leaderboard.table, leaderboard.table["rounds"][LOGGER]
    title = f"{log.n_rounds:,} rounds, {len(log.arms):,} arms; {estimator} on {scored:,} rounds"
    _show(table, title, f"{100 * confidence:g}% interval", log.notes)
    print(
        f"Best: {leaderboard.winner}, which beats the logger." if leaderboard.winner else _NO_WINNER
    )
    if out is not None:
        from cbgym.reports.interval_plots import plot_estimates

        draw = functools.partial(plot_estimates, table, LOGGER, title)
        save_with_plot(table, out / "evaluation", draw, 1.4 + 0.4 * len(table))
    if save is not None:
        if leaderboard.winner is None:
            raise ValueError(f"there is no winner, so {save} was not written; log more rounds")
        if not hasattr(winner := leaderboard.refitted(leaderboard.winner), "save"):
            raise ValueError(f"{leaderboard.winner} has no save(), so {save} was not written")
        winner.save(save)
        print(f"Saved: {save}")


def _candidate(name: str) -> Any:
    from cbgym.bandit.bandit import Bandit
    from cbgym.bandit.storage import load_agent

    if not name.endswith(".py") and Path(name).is_file():
        return load_agent(name)
    kind, parameters = split_settings(name)
    if kind.lower() == "bandit":
        keywords(Bandit, parameters)
        return functools.partial(Bandit, **parameters)
    return find_agent(name)


def _show(table: "pd.DataFrame", title: str, interval: str, notes: list[str]) -> None:
    from cbgym.offline.selection import LOGGER

    headings = ("reward", interval, "gain over logger", "verdict", "ESS")
    shown = narrow_table(Column("agent", overflow="fold", min_width=8), headings, title)
    places = decimal_places(table)
    for label, row in table.iterrows():
        gain = f"{row.gain_low:+.{places}f} to {row.gain_high:+.{places}f}"
        shown.add_row(
            Text(str(label)),
            f"{row.value:.{places}f}",
            f"{row.low:.{places}f} to {row.high:.{places}f}",
            *(("", "") if label == LOGGER else (gain, row.verdict)),
            f"{row.effective_sample_size:,.0f}",
        )
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(shown)
    for label, warnings in table["warnings"].items():
        if warnings:
            console.print(f"Warning, {label}: {warnings}")
    for note in notes:
        console.print(f"Note: {note}")
