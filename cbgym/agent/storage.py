"""Opening a saved agent."""

import json
from typing import Any, BinaryIO

import gymnasium as gym

from cbgym.agent.agent import Agent
from cbgym.agent.archive import Header, write_archive
from cbgym.agent.attributes import restore_attributes
from cbgym.agent.learned import Arrays, restore
from cbgym.agent.migrations import Saved, migrate
from cbgym.agent.names import catalogue
from cbgym.agent.packing import encode, pack_agent
from cbgym.agent.ranker import Ranker
from cbgym.agent.settings import scaled
from cbgym.base.arguments import takes, whole
from cbgym.problems.feature_maps import FeatureMap
from cbgym.spaces import ContextSpace, HashedSpace

_MAX_ARMS = 10**7  # for an agent that saves nothing about each arm


def write_agent(agent: Agent, file: BinaryIO) -> None:
    """Write `agent` to an open file."""
    write_archive(file, *pack_agent(agent))


def unpack_agent(
    header: Header, arrays: Arrays, path: object, cls: type[Agent] | None = None, /, **given: Any
) -> Agent:
    """The agent that `pack_agent` described. `path` names the file in errors."""
    try:
        agent: Any = _unpack(header, arrays, path, cls, given)
        if "examination" in arrays:
            agent = Ranker.resume(agent, arrays["examination"], arrays["zeros"])
        return agent  # type: ignore[no-any-return]
    except (LookupError, TypeError, AttributeError, ArithmeticError, MemoryError) as error:
        raise ValueError(
            f"{path} is damaged, or holds another class of agent: {error!r}"
        ) from error


def _unpack(
    header: Header, arrays: Arrays, path: object, cls: type[Agent] | None, given: dict[str, Any]
) -> Agent:
    if cls is None and not header["built_in"]:
        raise ValueError(f"{path} holds your own agent: pass cls={header['class']}")
    build: Any = cls or _built_in(header["class"])

    used: set[str] = set()

    def decode(value: Any, name: str) -> Any:
        match value:
            case {"array": key}:
                return arrays[key]
            case {"scaled": number}:
                return scaled(number)
            case {"agent": agent_name}:
                return _built_in(agent_name)
            case {"items": items}:
                return {
                    key: decode(item, key if name == "" else name) for key, item in items.items()
                }
            case {"object": kind}:
                if name not in given:
                    raise ValueError(f"{path} was built with a {kind}: pass it again as {name}=...")
                used.add(name)
                return given[name]
            case list():
                return tuple(decode(item, name) for item in value)
        return value

    if whole("n_arms", header["n_arms"]) > max([_MAX_ARMS, *(a.size for a in arrays.values())]):
        raise ValueError(f"{path} is damaged: it is too small for {header['n_arms']:,} arms")
    space = _space(header["n_arms"], **decode(header["space"], ""))
    arguments = decode(header["arguments"], "")
    if unused := given.keys() - used:
        raise ValueError(f"{path} already fixes its arguments, and takes no {', '.join(unused)}")
    saved = Saved(arguments, dict(arrays), space, header["n_arms"])
    if header["format"] == 1:
        migrate(build, saved)
        saved.fresh.append("self.")  # format 1 did not save a subclass's own attributes
    accepted = {k: v for k, v in saved.old_defaults.items() if takes(build, k)}
    agent: Agent = build(space, gym.spaces.Discrete(saved.n_arms), **accepted | saved.arguments)
    hidden = {k: v for k, v in saved.old_defaults.items() if k not in agent._given}
    agent._change_settings(hidden | decode(header.get("settings", {"items": {}}), ""))
    try:
        restore(agent, saved.arrays, tuple(saved.fresh))
    except ValueError as error:
        raise ValueError(f"{path} does not fit {type(agent).__name__}: {error}") from None
    restore_attributes(agent, header.get("attributes", {}), arrays)
    agent._last[...] = arrays["last/"]
    if agent._last[1] <= 0:
        raise ValueError(f"{path} is damaged: its last choice has no probability")
    agent.training_rounds = arrays.get("training_rounds")
    agent.rng.bit_generator.state = decode(header["rng"], "")
    agent.arms = None if header["arms"] is None else tuple(header["arms"])
    if header["encoder"]:
        from cbgym.features import Encoder

        agent.encoder = Encoder.from_json(header["encoder"])
    return agent


def object_arguments(agent: Agent) -> dict[str, Any]:
    """The arguments that a file cannot hold, and that `load_agent` must be given again."""
    given = agent.arguments.items()
    return {name: value for name, value in given if '{"object":' in json.dumps(encode(value, {}))}


def _built_in(name: str) -> Any:
    classes = {getattr(cls, "__name__", None): cls for cls in catalogue().values()}
    if name not in classes:
        raise ValueError(f"this cbgym has no agent {name}; upgrade it")
    return classes[name]


def _space(n_arms: int, low: Any = None, high: Any = None, **known: Any) -> gym.Space[Any]:
    if "bits" in known:
        return HashedSpace(n_arms, **known)
    if low is None:
        return gym.spaces.Discrete(1)
    if not known:
        return gym.spaces.Box(low, high, dtype=low.dtype)
    if "feature_map" in known and not isinstance(known["feature_map"], FeatureMap):
        known["feature_map"] = FeatureMap(
            known["feature_map"], n_arms, len(low), known["arm_features"]
        )
    known.pop("arm_features", None)
    return ContextSpace(low, high, len(low), **known)
