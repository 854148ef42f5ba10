"""Finding agents by name, so that `cbgym` never imports `cbgym.agents` statically."""

import ast
import functools
import importlib
import re
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cbgym.base.arguments import keywords, unknown

AgentFactory = Callable[..., Any]


def catalogue() -> dict[str, AgentFactory]:
    """Every built-in agent, by name."""
    return dict(importlib.import_module("cbgym.agents").CATALOGUE)


def find_agent(text: str) -> AgentFactory:
    """The factory for `name` or `file.py:Class`, each followed by any `:parameter=value`.

    >>> find_agent("linucb:alpha=2:ridge=4").keywords
    {'alpha': 2, 'ridge': 4}
    """
    name, parameters = split_settings(text.strip())
    factory = _from_file(name) if re.search(r"\.py(:|$)", name) else _built_in(name)
    keywords(factory, parameters)
    return functools.partial(factory, **parameters) if parameters else factory


def split_settings(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the settings in `name:parameter=value:...`."""
    name, *settings = re.split(r":(?=\w+=)", text)
    return name, dict(map(parse_setting, settings))


def name_of(factory: AgentFactory) -> str:
    """The label for a class or factory: its name, and the parameters of a `partial`."""
    if isinstance(factory, functools.partial):
        settings = "".join(f":{key}={value}" for key, value in factory.keywords.items())
        return name_of(factory.func) + settings
    return str(getattr(factory, "__name__", factory))


def split_list(text: str) -> list[str]:
    """Split at commas, except inside brackets.

    >>> split_list("ucb, thompson:reward_range=[0,5]")
    ['ucb', 'thompson:reward_range=[0,5]']
    """
    items: list[str] = []
    for piece in text.split(","):
        if items and sum(map(items[-1].count, "([{")) > sum(map(items[-1].count, ")]}")):
            items[-1] += f",{piece}"
        else:
            items.append(piece)
    return [item.strip() for item in items if item.strip()]


def parse_setting(text: str) -> tuple[str, Any]:
    """`name=value` as a pair. A value that is not a Python literal is text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"a setting must look like name=value, got {text!r}")
    words = {"true": True, "false": False, "none": None}
    try:
        parsed = words[value.lower()] if value.lower() in words else ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        parsed = value
    return name.replace("-", "_"), parsed


def _built_in(name: str) -> AgentFactory:
    def fold(text: str) -> str:
        return re.sub("[-_]", "", text).lower()

    agents = catalogue()
    by_class = {fold(name_of(factory)): factory for factory in agents.values()}
    known = by_class | {fold(key): factory for key, factory in agents.items()}
    if fold(name) not in known:
        raise unknown("agent", name, agents)
    return known[fold(name)]


def _from_file(name: str) -> AgentFactory:
    stem, _, wanted = name.rpartition(".py")
    path, wanted = Path(f"{stem}.py").expanduser(), wanted.lstrip(":")
    if not path.is_file():
        raise ValueError(f"there is no agent file {str(path)!r}")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the file's own imports
    defined = runpy.run_path(str(path), run_name="agent_file")
    classes = {
        key: value
        for key, value in defined.items()
        if isinstance(value, type) and value.__module__ == "agent_file" and hasattr(value, "act")
    }
    if wanted and not callable(defined.get(wanted)):
        raise unknown(f"agent in {path.name}", wanted, classes)
    if not wanted and len(classes) != 1:
        found = ", ".join(classes) or "none"
        raise ValueError(f"name the class, as {path}:Class; classes with an act method: {found}")
    factory: AgentFactory = defined[wanted] if wanted else classes.popitem()[1]
    return factory
