"""`cbgym run`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Option

from cbgym.agent.names import parse_setting
from cbgym.base.files import unused_folder
from cbgym.cli.options import FreshInstances, Header, Jobs, Settings
from cbgym.cli.output import check_folder

if TYPE_CHECKING:
    from cbgym.experiments.results import Results


def command(
    env: Annotated[
        str, Argument(help="An environment's id, or a table with --label or --rewards.")
    ],
    agents: Annotated[
        str,
        Option(help="Names or file.py:Class, with any settings: ucb,linucb:alpha=2:ridge=4."),
    ] = "linucb,epsilon-greedy,ucb",
    rounds: Annotated[int, Option(help="The rounds in each run.")] = 10_000,
    seeds: Annotated[int, Option(help="The runs of each agent.")] = 10,
    settings: Settings = None,
    label: Annotated[str | None, Option(help="The table's column of right answers.")] = None,
    rewards: Annotated[
        str | None, Option(help="The table's columns of rewards, one for each arm, or all.")
    ] = None,
    header: Header = True,
    regret: Annotated[
        str | None,
        Option(help="Against the best-arm, fixed-arm, arm-per-context or policy."),
    ] = None,
    realised: Annotated[bool, Option("--realised", help="Count rewards, not their means.")] = False,
    fresh_instances: FreshInstances = False,
    delay: Annotated[int, Option(help="The rounds by which rewards are late.")] = 0,
    batch_size: Annotated[int, Option(help="The rounds between updates.")] = 1,
    n_envs: Annotated[
        int | None, Option(help="Copies of the environment, for agents that take batches.")
    ] = None,
    jobs: Jobs = None,
    out: Annotated[Path | None, Option(help="A folder for the report, plot and data.")] = None,
    force: Annotated[bool, Option("--force", help="Replace earlier results in --out.")] = False,
) -> None:
    """Compare agents on one environment."""
    from cbgym.experiments.run import Interrupted, run

    env_kwargs = dict(map(parse_setting, settings or []))
    if not header:
        env_kwargs["header"] = False
    if label is not None and rewards is not None:
        raise ValueError("give --label or --rewards, not both")
    if rewards is not None:
        env, env_kwargs = "RewardTable-v0", {"path": env, "rewards": rewards, **env_kwargs}
    elif label is not None or Path(env).is_file():
        env, env_kwargs = "Classification-v0", {"path": env, "label": label, **env_kwargs}
    check_folder(out)
    stopped = False
    try:
        results = run(
            env,
            agents,
            rounds=rounds,
            seeds=seeds,
            env_kwargs=env_kwargs,
            n_jobs=jobs,
            progress=True,
            regret=regret,
            realised=realised,
            fresh_instances=fresh_instances,
            delay=delay,
            batch_size=batch_size,
            n_envs=n_envs,
        )
    except Interrupted as interruption:
        results, stopped = interruption.results, True
        print("Stopped early; only the finished runs are kept.")
    if results.runs:
        show_summary(results, results.title)
        if out is not None:
            _save(results, out, force)
    if stopped:
        raise typer.Exit(130)


def show_summary(results: "Results", title: str) -> None:
    """Print the figures of `results.summary()`, without the time that importing pandas takes."""
    headings = ("regret", "95% interval", "reward", "optimal", "seeds", "seconds", *results.metrics)
    table = Table(
        Column("agent", overflow="fold"),
        *(Column(Text(heading), justify="right", no_wrap=True) for heading in headings),
        title=Text(title),
        caption=f"This is {results.regret_name}.",
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
        pad_edge=False,
        show_edge=False,
    )
    finals = [results.final(name) for name in ("seconds", *results.metrics)]
    rows = {label: curves.summary(results.rounds[-1]) for label, curves in results.runs.items()}
    largest = max((abs(row.average_reward) for row in rows.values()), default=0)
    places = max(0, 3 - math.floor(math.log10(largest))) if 0 < largest < math.inf else 0
    for label, row in rows.items():
        interval = f"{row.regret_low:,.1f} to {row.regret_high:,.1f}" if row.seeds > 1 else ""
        rest = f"{row.average_reward:.{places}f}", f"{row.optimal_share:.1%}", f"{row.seeds:.0f}"
        extras = (f"{means[label].mean():.3g}" for means in finals)
        table.add_row(Text(label), f"{row.regret:,.1f}", interval, *rest, *extras)
    Console().print(table)
    for note in results.settings.get("notes", ()):
        print(f"Note: {note}")


def _save(results: "Results", out: Path, force: bool) -> None:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from cbgym.base.spreadsheets import write_csv
    from cbgym.results.storage import FILES

    folder = out if force else unused_folder(out, *FILES)
    results.save(folder, force=force)
    tables = [
        pd.DataFrame(
            {
                "agent": label,
                "seed": np.repeat(curves.seeds, len(results.rounds)),
                "round": np.tile(results.rounds, len(curves.seeds)),
                "regret": curves.regret.ravel(),
                "reward": curves.reward.ravel(),
                "benchmark": results.benchmark,
                **{name: values.ravel() for name, values in curves.metrics.items()},
            }
        )
        for label, curves in results.runs.items()
    ]
    write_csv(pd.concat(tables), folder / "regret.csv")
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    results.plot(figure.subplots())
    figure.savefig(folder / "regret.png", dpi=130)
    results.report(folder / "report.html")
    for what, name in {"Report": "report.html", "Plot": "regret.png", "Data": "regret.csv"}.items():
        print(f"{what}: {folder / name}")
