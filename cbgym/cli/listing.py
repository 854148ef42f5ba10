"""`cbgym list`."""

import inspect
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cbgym.agent.names import catalogue
from cbgym.base.arguments import imported
from cbgym.envs.registry import registered


def command() -> None:
    """List the environments and agents, with their parameters."""
    problems = {id: spec.kwargs["problem"] for id, spec in registered().items()}
    for heading, entries in (("Environment", problems), ("Agent", catalogue())):
        table = Table(box=None, padding=(0, 2, 1, 0))
        table.add_column(heading, no_wrap=True, style="bold")
        table.add_column()
        for name, entry in entries.items():
            table.add_row(name, _describe(entry))
        Console().print(table)


def _describe(entry: Any) -> Text:
    factory = imported(entry)
    parameters = [
        p.name if p.default is p.empty else f"{p.name}={p.default!r}"
        for p in inspect.signature(factory).parameters.values()
        if p.name not in ("observation_space", "action_space", "seed")
    ]
    text = Text(" ".join((inspect.getdoc(factory) or "").split("\n\n")[0].split()))
    return text.append("\n" + ", ".join(parameters), "dim") if parameters else text
