"""Checking a study, and listing the runs that it asks for."""

import dataclasses
import functools
import importlib.metadata
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import AgentFactory, find_agent
from cbgym.base.arguments import imported, keywords, require_memory, unknown, whole
from cbgym.envs.base import base_of
from cbgym.envs.registry import find_spec
from cbgym.experiments.checkpoints import choose_checkpoints
from cbgym.experiments.fingerprint import file_digest, fingerprint, installation, named_files
from cbgym.experiments.provenance import describe, plain
from cbgym.experiments.run import list_seeds
from cbgym.experiments.setting import Setting, takes_argument
from cbgym.experiments.studies.files import Files, WatchedSetting, with_digests
from cbgym.experiments.studies.reading import (
    Study,
    by_label,
    check_keys,
    find_code,
    grid_points,
    grid_size,
    read_entries,
    read_list,
    read_study,
)
from cbgym.experiments.workers.batches import Cell
from cbgym.results.measurements import Measurements
from cbgym.results.storage import Manifest, entry, new_manifest
from cbgym.results.study import BASELINE

_MEASURES = ("regret", "realised", "policies", "fresh_instances", "delay", "batch_size", "n_envs")
_OPTIONS = ("rounds", "seeds", "checkpoints", "metrics", *_MEASURES)
_NUMBERS = ("rounds", "delay", "batch_size", "n_envs")  # options that a grid or a tie may name
_MAX_CELLS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a study will run, and the manifest of its results.

    Attributes:
        home: The folder from which the study's files are found.
        named: For each family of agents, the files that are named in its code.
    """

    cells: list[Cell]
    manifest: Manifest
    home: Path
    named: dict[str, Files]


class _Agent(NamedTuple):
    factory: AgentFactory
    family: str
    digest: str
    kinds: list[str]  # of the environments in which it plays; none means all
    tie: Mapping[str, Any]


def make_plan(study: Study, more_agents: Any = None, other_seeds: Any = None) -> Plan:
    """Check a whole study, so that a mistake in it is found before any run."""
    table, home, title = read_study(study)
    if (folder := str(home.resolve())) not in sys.path:
        sys.path.append(folder)  # for an id of the form module:Name-v0
    check_keys(table, ("title", "environments", "agents", *_OPTIONS), "study setting")
    environments = read_entries(table.get("environments"), "environments", "id", "kind", *_OPTIONS)
    shared = {key: table[key] for key in _OPTIONS if key in table}
    environments = [_with_horizons(shared | each) for each in environments]
    listed = [(each, home) for each in read_entries(table.get("agents"), "agents", "name", "kinds")]
    listed += [(each, Path()) for each in read_entries(more_agents, "agents", "name", "kinds")]
    if not (environments and listed):
        raise ValueError("a study needs environments and agents, at least one of each")
    if any("kind" in each for each in environments):
        given = [each["name"] for each, _ in listed if each["label"] == BASELINE]
        if given and find_code(given[0], home) is not find_agent(BASELINE):
            raise ValueError(f"the label {BASELINE!r} is kept for uniform play, which sets scores")
        listed += [] if given else [(read_entries(BASELINE, "agents", "name")[0], home)]
    size = sum(map(grid_size, environments)) * sum(grid_size(each) for each, _ in listed)
    if size > _MAX_CELLS:
        raise ValueError(f"the grids make {size:,} combinations; the limit is {_MAX_CELLS:,}")
    agents = by_label("agents", (agent for each in listed for agent in _agents(*each)))
    kinds = [str(each["kind"]) for each in environments if "kind" in each]
    for agent in agents.values():
        check_keys(agent.kinds, dict.fromkeys(kinds), "kind")
    variants = (
        (label, (each, parameters))
        for each in environments
        for label, parameters in grid_points(each, home)
    )
    cells: dict[str, Cell] = {}
    entries, n_values = {}, 0
    for label, (options, parameters) in by_label("environments", variants).items():
        try:
            setting, digest = _setting(options, parameters, home)
            seeds = options.get("seeds", 10) if other_seeds is None else other_seeds
            count = whole("seeds", seeds) if np.ndim(seeds) == 0 else len(seeds)
        except (ValueError, TypeError) as error:
            raise ValueError(f"environment {label!r}: {error}") from error
        n_values += (3 + len(setting.metrics)) * count * len(agents) * len(setting.checkpoints)
        require_memory(24 * n_values, "this study", "ask for fewer seeds or checkpoints")
        seeds, kind, keys, factories = list_seeds(seeds), str(options.get("kind", "")), {}, {}
        tied, facts = {}, _facts(setting) if any(each.tie for each in agents.values()) else {}
        for name, (factory, family, own, only, tie) in agents.items():
            if only and kind not in only:
                continue
            if values := _tied(tie, facts, f"{name} on {label}"):
                factory, tied[name] = functools.partial(factory, **values), plain(values)
            key = keys[name] = fingerprint((digest, own, values))
            factories[name] = factory
            if cells.setdefault(key, Cell(key, setting, factory, family, seeds)).seeds != seeds:
                raise ValueError(f"environment {label!r} repeats another, except for its seeds")
        settings = describe(setting, factories) | {"kind": kind, "parameters": tied}
        spec, measure = setting.sample.unwrapped.spec, (setting.benchmark.name, setting.realised)
        empty = Measurements(spec.id if spec else label, setting.checkpoints, seeds, {}, *measure)
        entries[label] = entry(dataclasses.replace(empty, settings=settings), keys)
    families = {agent.family: agent.factory for agent in agents.values()}
    named = {family: with_digests(named_files(factory)) for family, factory in families.items()}
    manifest = new_manifest(str(table.get("title", title)), entries)
    return Plan(list(cells.values()), manifest, home, named)


def _agents(table: Mapping[str, Any], home: Path) -> Iterator[tuple[str, _Agent]]:
    """The label and the agent at each point of a grid."""
    kinds = list(map(str, read_list("kinds", table["kinds"]))) if "kinds" in table else []
    factory = find_code(table["name"], home)
    bound = getattr(factory, "keywords", {})  # as in name:alpha=2
    keywords(factory, names := [*table["parameters"], *table["grid"], *table["tie"]])
    if "seed" in (*names, *bound):
        raise ValueError(f"{table['label']} gets its seed from each run; set the study's `seeds`")
    family = fingerprint((factory, _with_contents(bound), _deep_rl_versions(factory)))
    for label, parameters in grid_points(table, home):
        own = fingerprint((family, sorted(_with_contents(parameters).items())))
        tuned = functools.partial(factory, **parameters) if parameters else factory
        yield label, _Agent(tuned, family, own, kinds, table["tie"])


def _deep_rl_versions(factory: AgentFactory) -> list[str]:
    """The versions behind a Stable-Baselines3 baseline, which `installation` leaves out."""
    made = getattr(factory, "func", factory)
    if not (isinstance(made, type) and issubclass(made, LoopOwner)):
        return []
    names = "stable-baselines3", "sb3-contrib", "torch"
    return [each.version for name in names for each in importlib.metadata.distributions(name=name)]


def _setting(
    options: Mapping[str, Any], parameters: dict[str, Any], home: Path
) -> tuple[Setting, str]:
    """An environment, built once to check it, and its digest."""
    env = find_spec(options["id"]) if isinstance(options["id"], str) else options["id"]
    varied = [key for key in _NUMBERS if key in options["grid"]]
    moved = {
        key: parameters.pop(key) for key in varied if not takes_argument(env, key, by_name=True)
    }
    options = {**options, **moved}
    if "rounds" not in options:
        raise ValueError("say how many rounds to play, as in rounds = 10000")
    facts = {key: options[key] for key in _NUMBERS if key in options} | parameters
    parameters |= _tied(options["tie"], facts, "this environment")
    checkpoints = choose_checkpoints(whole("rounds", options["rounds"]), options.get("checkpoints"))
    measures = {key: options[key] for key in _MEASURES if key in options}
    if isinstance(metrics := options.get("metrics", {}), Mapping):
        metrics = {
            name: find_code(f, home) if isinstance(f, str) else f for name, f in metrics.items()
        }
    setting = WatchedSetting(env, checkpoints, parameters, metrics=metrics, **measures)
    problem = base_of(setting.sample).problem
    source, arguments = [env], parameters
    if isinstance(env, EnvSpec):
        arguments = env.kwargs | parameters
        named = env.entry_point, arguments.get("problem")
        source = [imported(x) for x in named]
    source += [type(problem), problem]  # with any data that its code has read
    made_of = source, sorted(_with_contents(arguments).items()), checkpoints, setting.benchmark.name
    digest = fingerprint(
        (installation(), made_of, metrics, [getattr(setting, k) for k in _MEASURES])
    )
    setting.warn_of_lost_facts()
    return setting, digest


def _with_horizons(table: dict[str, Any]) -> dict[str, Any]:
    """An environment's entry, with a list of `rounds` moved into its grid."""
    if np.ndim(table.get("rounds", 0)) != 1 or "rounds" in table["grid"]:
        return table
    return table | {"grid": table["grid"] | {"rounds": read_list("rounds", table["rounds"])}}


def _facts(setting: Setting) -> dict[str, Any]:
    """What an agent's setting may be tied to."""
    problem = base_of(setting.sample).problem
    stated = ((name, getattr(problem, name)) for name in dir(problem) if name[0] != "_")
    facts = {name: value for name, value in stated if not callable(value)}
    if setting.fresh_instances:  # leave out what differs from seed to seed
        others = [base_of(setting.build(seed)).problem for seed in range(1, 6)]
        same = (k for k in facts if all(np.array_equal(facts[k], getattr(p, k)) for p in others))
        facts = {name: facts[name] for name in same}
    return facts | {key: getattr(setting, key) for key in _NUMBERS} | dict(setting.env_kwargs)


def _tied(tie: Mapping[str, Any], facts: Mapping[str, Any], who: str) -> dict[str, Any]:
    """The value of each tied parameter: a fact by name, or a function of all of them."""
    for source in tie.values():
        if not callable(source) and str(source) not in facts:
            raise unknown(f"value to tie {who} to:", source, facts)
    return {name: to(facts) if callable(to) else facts[to] for name, to in tie.items()}


def _with_contents(value: Any) -> Any:
    """The parameters, with each path replaced by the file's name and digest, so it may move."""
    if type(value) is dict:
        return {key: _with_contents(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_with_contents, value))
    is_file = isinstance(value, str | Path) and os.path.isfile(value)
    return (Path(value).name, file_digest(value)) if is_file else value
