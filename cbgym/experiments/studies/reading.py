"""Reading a study's file or dict into labelled entries, and their grids into points."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cbgym.agent.names import AgentFactory, name_of, split_list
from cbgym.base.arguments import unknown
from cbgym.experiments.run import label_agents

Study = str | os.PathLike[str] | Mapping[str, Any]

STANDARD = Path(__file__).with_name("standard.toml")
_TABLES = ("parameters", "grid", "tie")
_MAX_BYTES = 16 << 20
_MAX_DEPTH = 32
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{_MAX_DEPTH}}}"""
)


def read_study(study: Study) -> tuple[Mapping[str, Any], Path, str]:
    """A study's table, the folder from which its files are found, and a title."""
    if isinstance(study, Mapping):
        return study, Path(), "Study"
    path = STANDARD if study == "standard" else Path(study)
    if not path.is_file():
        raise FileNotFoundError(f"there is no study file {str(path)!r}")
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is larger than {_MAX_BYTES >> 20} MiB, the limit for a study")
    too_deep = ValueError(f"{path} nests lists or tables more than {_MAX_DEPTH} deep")
    try:
        text = path.read_text("utf-8-sig")
        if _LONG_KEY.search(text):  # tomllib's memory grows with the square of a key's parts
            raise RecursionError
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
    level: list[Any] = [table]
    for _ in range(_MAX_DEPTH):
        lists = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for each in lists for item in each if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return table, path.parent, path.stem


def check_keys(keys: Iterable[str], known: Collection[str], what: str) -> None:
    for key in keys:
        if key not in known:
            raise unknown(what, key, known)


def read_entries(given: Any, what: str, target: str, *options: str) -> list[dict[str, Any]]:
    """A list, or a dict by label, of names, callables or tables: all as labelled tables."""
    if isinstance(given, Mapping) and target in given:  # [agents] in place of [[agents]]
        given = [given]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        given = split_list(given) if isinstance(given, str) else given or []
        pairs = [(None, each) for each in (given if isinstance(given, Iterable) else [given])]
    entries = []
    for label, each in pairs:
        table = {target: label, **each} if isinstance(each, Mapping) else {target: each}
        check_keys(
            table, (target, "label", *_TABLES, *options), f"key (beside `parameters`) of {what}"
        )
        if not (isinstance(named := table[target], str) or callable(named)):
            raise ValueError(f"each of the {what} needs a {target}, as text; got {each!r}")
        for key in _TABLES:
            if not isinstance(table.setdefault(key, {}), Mapping):
                raise ValueError(f"{key} must be a table, such as {{alpha = ...}}: {table[key]!r}")
        table["grid"] = {name: read_list(name, values) for name, values in table["grid"].items()}
        for one, other in itertools.combinations(_TABLES, 2):
            if twice := table[one].keys() & table[other].keys():
                raise ValueError(f"{twice.pop()} is in both the {one} and the {other} of {named}")
        default = label or (named if isinstance(named, str) else name_of(named))
        entries.append(table | {"label": str(table.get("label", default))})
    return entries


def read_list(name: str, values: Any) -> list[Any]:
    listed = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    if not listed or not len(values):
        raise ValueError(f"{name} needs a list of values, such as [a, b]; got {values!r}")
    return list(values.tolist() if hasattr(values, "tolist") else values)


def grid_size(table: Mapping[str, Any]) -> int:
    return math.prod(map(len, table["grid"].values()))


def grid_points(table: Mapping[str, Any], home: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The label and parameters at each point of a grid."""
    for values in itertools.product(*table["grid"].values()):
        point = dict(zip(table["grid"], values, strict=True))
        suffix = "".join(f":{key}={getattr(v, '__name__', v)}" for key, v in point.items())
        parameters = {**table["parameters"], **point}
        if isinstance(path := parameters.get("path"), str):
            parameters["path"] = str((home / Path(path).expanduser()).resolve())
        yield table["label"] + suffix, parameters


def by_label(what: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for label, value in pairs:
        if label in found:
            raise ValueError(f"two {what} are labelled {label!r}; give each its own label")
        found[label] = value
    return found


def find_code(name: Any, home: Path) -> AgentFactory:
    """An agent or function, given as itself, by name, or as `file.py:name` beside the study."""
    if isinstance(name, str) and re.match(r"[^=]*\.py(:|$)", name):
        name = os.path.join(home, os.path.expanduser(name))
    return label_agents([name]).popitem()[1]
