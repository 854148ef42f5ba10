"""The settings that made some results, in a form that JSON can hold."""

import math
import os
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbgym.agent.names import AgentFactory, name_of
from cbgym.envs.base import base_of
from cbgym.experiments.setting import Setting

_MAX_ENTRIES = 1000  # a longer list or array is data, and is only described


def describe(setting: Setting, agents: Mapping[str, AgentFactory]) -> dict[str, Any]:
    """The `settings` of `Results`."""
    problem = base_of(setting.sample).problem
    names = problem.arm_names
    options = "env_kwargs", "fresh_instances", "delay", "batch_size", "n_envs", "policies"
    return {
        **{option: plain(getattr(setting, option)) for option in options},
        "agents": {label: name_of(factory) for label, factory in agents.items()},
        "arm_names": None if names is None else list(map(str, names)),
        "notes": list(problem.notes),
    }


def plain(value: Any) -> Any:
    """A value as JSON can hold it. Large data and Python objects become a few words."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MAX_ENTRIES:
        value = value.tolist()
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and len(value) <= _MAX_ENTRIES:
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return str(value)
    if hasattr(value, "shape"):
        return f"{type(value).__name__} of shape {value.shape}"
    return getattr(value, "__name__", None) or reprlib.repr(value)
