"""`cbgym identify`."""

import warnings
from typing import Annotated

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Option

from cbgym.agent.names import parse_setting
from cbgym.cli.options import FreshInstances, Jobs, Settings


def command(
    env: Annotated[str, Argument(help="The id of an environment whose means never change.")],
    agents: Annotated[
        str | None,
        Option(help="Names or file.py:Class; by default a best-arm agent and uniform."),
    ] = None,
    delta: Annotated[
        float | None, Option(help="The chance of stopping with a wrong arm; 0.05 by default.")
    ] = None,
    budget: Annotated[
        int | None, Option(help="A fixed number of rounds, in place of --delta.")
    ] = None,
    seeds: Annotated[int, Option(help="The runs of each agent.")] = 100,
    settings: Settings = None,
    threshold: Annotated[
        str, Option(help="safe, or heuristic for the papers' ln((ln t + 1) / delta).")
    ] = "safe",
    epsilon: Annotated[float, Option(help="An arm within this of the best is correct too.")] = 0.0,
    max_rounds: Annotated[
        int | None, Option(help="Where a run ends if it has not stopped.")
    ] = None,
    fresh_instances: FreshInstances = False,
    jobs: Jobs = None,
) -> None:
    """Measure how soon, or how often, agents find the best arm."""
    from cbgym.experiments.best_arm.identify import identify

    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        found = identify(
            env,
            agents or ["track-and-stop" if budget is None else "sequential-halving", "uniform"],
            delta=delta,
            budget=budget,
            seeds=seeds,
            env_kwargs=dict(map(parse_setting, settings or [])),
            threshold=threshold,
            epsilon=epsilon,
            max_rounds=max_rounds,
            fresh_instances=fresh_instances,
            n_jobs=jobs,
            progress=True,
        )
    headings = "rounds", "95% interval", "wrong", "at most", "stopped", "seeds"
    table = Table(
        Column("agent", overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in headings),
        title=Text(
            f"{env}, " + (f"delta {found.delta:g}" if found.delta else f"budget {budget:,}")
        ),
        box=box.SIMPLE_HEAD,
        show_edge=False,
    )
    for label, row in found.summary().iterrows():
        varies = row.rounds_low < row.rounds_high
        interval = f"{row.rounds_low:,.0f} to {row.rounds_high:,.0f}" if varies else ""
        shares = (f"{share:.1%}" for share in (row.error_rate, row.error_rate_high, row.stopped))
        table.add_row(Text(str(label)), f"{row.rounds:,.0f}", interval, *shares, f"{row.seeds:.0f}")
    Console().print(table)
    for note in dict.fromkeys(str(note.message) for note in notes):
        print(f"Note: {note}")
