"""Bandit environments for Gymnasium, with reference agents and exact regret.

Importing this registers the environments. Names that need Numba, pandas or the like are imported
when they are first used.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

import gymnasium as _gym

from cbgym.envs.registry import register as register
from cbgym.envs.wrappers.feedback import BatchedFeedback as BatchedFeedback
from cbgym.envs.wrappers.feedback import DelayedFeedback as DelayedFeedback
from cbgym.envs.wrappers.regret import RegretTracker as RegretTracker
from cbgym.envs.wrappers.regret import VectorRegretTracker as VectorRegretTracker
from cbgym.problems.catalogue import CATALOGUE as _CATALOGUE
from cbgym.problems.feature_maps import FeatureMap as FeatureMap
from cbgym.problems.problem import Problem as Problem
from cbgym.problems.problem import Rounds as Rounds
from cbgym.problems.stream import Stream as Stream
from cbgym.spaces import ContextSpace as ContextSpace
from cbgym.spaces import ListSpace as ListSpace

if TYPE_CHECKING:
    from cbgym import bounds as bounds
    from cbgym import plots as plots
    from cbgym.agent.agent import Agent as Agent
    from cbgym.agent.index_agent import IndexAgent as IndexAgent
    from cbgym.agent.jit import jit as jit
    from cbgym.agent.ranker import Ranker as Ranker
    from cbgym.agent.settings import scaled as scaled
    from cbgym.bandit.bandit import Bandit as Bandit
    from cbgym.bandit.storage import load_agent as load_agent
    from cbgym.classroom.watching import watch as watch
    from cbgym.envs.wrappers.callback import RegretCallback as RegretCallback
    from cbgym.experiments.best_arm.identify import identify as identify
    from cbgym.experiments.check import check_agent as check_agent
    from cbgym.experiments.results import Results as Results
    from cbgym.experiments.results import StudyResults as StudyResults
    from cbgym.experiments.results import load_results as load_results
    from cbgym.experiments.run import Interrupted as Interrupted
    from cbgym.experiments.run import run as run
    from cbgym.experiments.studies.run import run_study as run_study
    from cbgym.logs.errors import LogError as LogError
    from cbgym.logs.files import read_log as read_log
    from cbgym.logs.log import Log as Log
    from cbgym.logs.recorder import LogRecorder as LogRecorder
    from cbgym.logs.scan import scan_log as scan_log
    from cbgym.offline.arm_comparison import compare_arms as compare_arms
    from cbgym.offline.estimate import Estimate as Estimate
    from cbgym.offline.evaluation import evaluate as evaluate
    from cbgym.results.identification import Identification as Identification
    from cbgym.service.service import DecisionService as DecisionService

__version__ = "0.2.0"

_LAZY = {
    "Agent": "agent.agent",
    "Bandit": "bandit.bandit",
    "IndexAgent": "agent.index_agent",
    "Ranker": "agent.ranker",
    "scaled": "agent.settings",
    "Interrupted": "experiments.run",
    "DecisionService": "service.service",
    "Estimate": "offline.estimate",
    "Log": "logs.log",
    "LogError": "logs.errors",
    "LogRecorder": "logs.recorder",
    "check_agent": "experiments.check",
    "compare_arms": "offline.arm_comparison",
    "evaluate": "offline.evaluation",
    "identify": "experiments.best_arm.identify",
    "Identification": "results.identification",
    "jit": "agent.jit",
    "read_log": "logs.files",
    "scan_log": "logs.scan",
    "RegretCallback": "envs.wrappers.callback",
    "Results": "experiments.results",
    "StudyResults": "experiments.results",
    "load_agent": "bandit.storage",
    "load_results": "experiments.results",
    "run_study": "experiments.studies.run",
    "run": "experiments.run",
    "watch": "classroom.watching",
}
_LAZY_MODULES = (
    "agents",
    "bounds",
    "classroom",
    "compiled",
    "offline",
    "plots",
    "service",
    "tables",
)

for _id, _problem in _CATALOGUE.items():
    register(_id, f"cbgym.problems.{_problem}")
_gym.register(
    "LoggedReplay-v0",
    entry_point="cbgym.logs.environment:LoggedReplay",
    vector_entry_point="cbgym.logs.environment:make_vector",
    order_enforce=False,
    disable_env_checker=True,
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_MODULES:
            return importlib.import_module(f"cbgym.{name}")
        if name in _LAZY:
            return getattr(importlib.import_module(f"cbgym.{_LAZY[name]}"), name)
        raise AttributeError(f"module 'cbgym' has no attribute {name!r}")


def __dir__() -> list[str]:
    names = {*globals(), *_LAZY, *_LAZY_MODULES}
    if not importlib.util.find_spec("stable_baselines3"):
        names.remove("RegretCallback")  # `help(cbgym)` reads every name, and this one would raise
    return sorted(names)
