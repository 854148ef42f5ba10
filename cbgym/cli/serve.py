"""`cbgym serve`, and the commands for its database: `export`, `backup` and `forget`."""

import contextlib
import os
import signal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cbgym.cli.output import check_file

Database = Annotated[str, Argument(help="The service's SQLite file, or a postgresql:// URL.")]


def command(
    database: Database,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="Any but loopback needs CBGYM_API_KEY.")] = "127.0.0.1",
    workers: Annotated[int, Option(min=1, max=256, help="Processes, on PostgreSQL.")] = 1,
    reward_wait: Annotated[
        float | None,
        Option(metavar="SECONDS", help="How long each decision waits; as before, or else 600."),
    ] = None,
    default_reward: Annotated[
        float | None, Option(help="The reward where none comes; as before, or else 0.")
    ] = None,
    explore: Annotated[
        float | None, Option(help="The share spread over all arms; as before, or else 0.05.")
    ] = None,
    sum_rewards: Annotated[
        bool | None,
        Option(
            "--sum-rewards/--first-reward",
            help="Add up a decision's rewards, or count the first; as before, or else the first.",
        ),
    ] = None,
    keep_days: Annotated[
        float | None, Option(help="Delete older decisions; as before, or else inf.")
    ] = None,
    checkpoint_every: Annotated[
        int | None, Option(help="Decisions between checkpoints; 10,000, or more if they are large.")
    ] = None,
    seed: Annotated[int | None, Option(help="For drawing arms.")] = None,
) -> None:
    """Serve decisions over HTTP, log them, and learn from their rewards.

    Set CBGYM_ADMIN_KEY, and only that key may change the model or erase data.
    """
    from cbgym.service import DecisionService
    from cbgym.service.server import check_access, serve, serve_in_workers

    key, admin_key = (os.environ.get(f"CBGYM_{kind}_KEY") or None for kind in ("API", "ADMIN"))
    check_access(host, key, admin_key)
    options: dict[str, Any] = {
        "reward_wait": reward_wait,
        "default_reward": default_reward,
        "explore": explore,
        "sum_rewards": sum_rewards,
        "keep_days": keep_days,
        "checkpoint_every": checkpoint_every,
        "seed": seed,
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the service is closed
    with contextlib.suppress(KeyboardInterrupt):
        if workers > 1:
            serve_in_workers(database, workers, host, port, key, admin_key, **options)
        else:
            with DecisionService(database, **options) as service:
                serve(service, host, port, key, admin_key)


def export(
    database: Database,
    out: Annotated[Path, Argument(help="The .dsjson file to write.")],
    force: Annotated[bool, Option("--force", help="Replace OUT if it exists.")] = False,
) -> None:
    """Write a decision service's log as dsjson."""
    from cbgym.service import history

    check_file(out, "OUT", force)
    print(f"Wrote {history.export(database, out):,} decisions to {out}")


def backup(
    database: Database,
    target: Annotated[str, Argument(help="A new SQLite file, or an unused postgresql:// URL.")],
) -> None:
    """Copy a decision service's database, live or not, or move it to or from PostgreSQL."""
    from cbgym.logs.database.location import shown
    from cbgym.service import operations

    operations.backup(database, target)
    print(f"Copied {shown(database)} to {shown(target)}")


def forget(
    database: Database,
    where: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A context feature. Repeat a name for several people."),
    ] = None,
    event: Annotated[list[str] | None, Option(help="An event id. It may be repeated.")] = None,
    relearn: Annotated[
        bool, Option("--relearn", help="Replace all models by one that learns from what remains.")
    ] = False,
) -> None:
    """Erase decisions from a decision service's log, and from the bytes of its database."""
    from cbgym.service import operations

    wanted: dict[str, list[str]] = {}
    for condition in where or ():
        name, is_pair, value = condition.partition("=")
        if not is_pair:
            raise ValueError(f"--where takes NAME=VALUE, such as user=u123; got {condition!r}")
        wanted.setdefault(name, []).append(value)
    count = operations.forget(database, wanted, events=event or (), relearn=relearn)
    print(
        f"Erased {count:,} decisions. Backups and exports that were made earlier still hold them."
    )
    if relearn:
        print("A new model has learned from the rest, and all earlier versions are erased.")
    else:  # also where their decisions were pruned earlier
        print(
            "The model and its earlier versions still hold what they learned from them: a share "
            "in the weights that other people's decisions also use.\n"
            "To replace them by a model that learns only from the rest, run again with --relearn."
        )
