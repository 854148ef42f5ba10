"""How each agent that was saved in format 1 (cbgym 0.1.0) becomes one of today's.

If you change the saved fields of a state, or the default of a setting, add a function here.
"""

import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from cbgym.agent.learned import Arrays
from cbgym.agent.names import find_agent
from cbgym.agent.reward_scale import reward_scale
from cbgym.base.arguments import LARGEST, takes
from cbgym.engine.vectors import matrices
from cbgym.spaces import kind_of


@dataclasses.dataclass
class Saved:
    """A saved agent, which a migration changes in place.

    Attributes:
        arguments: The constructor's arguments. Format 1 wrote the defaults too.
        arrays: What was learned, under paths such as `"policy.model.counts/"`.
        space: The observation space.
        n_arms: The number of arms.
        old_defaults: Settings that give the old behaviour. Each is used unless `arguments`, or the
            constructor of a user's subclass, gives that setting.
        fresh: Paths that format 1 lacks. All under them stays as the constructor makes it.
    """

    arguments: dict[str, Any]
    arrays: Arrays
    space: Any
    n_arms: int
    old_defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    fresh: list[str] = dataclasses.field(default_factory=list)

    def keep_default(self, name: str, old_default: Any) -> Any:
        """Give a setting that was left at None the value that None stood for. Returns its value."""
        if self.arguments.get(name) is None:
            self.arguments.pop(name, None)
        self.old_defaults[name] = old_default
        return self.arguments.get(name, old_default)

    def rename(self, old: str, new: str) -> None:
        """Move every array whose path starts with `old`."""
        for path in [path for path in self.arrays if path.startswith(old)]:
            self.arrays[new + path.removeprefix(old)] = self.arrays.pop(path)


Migration = Callable[[Saved], None]
_MIGRATIONS: list[tuple[tuple[str, ...], Migration]] = []


def migrates(*classes: str) -> Callable[[Migration], Migration]:
    """Marks a migration for the built-in classes of these names, and for their subclasses."""

    def register(migration: Migration) -> Migration:
        _MIGRATIONS.append((classes, migration))
        return migration

    return register


def migrate(cls: type, saved: Saved) -> None:
    """Apply all of a class's migrations, in the order of this file."""
    names = {base.__name__ for base in cls.__mro__ if base.__module__.startswith("cbgym.")}
    for classes, migration in _MIGRATIONS:
        if names.intersection(classes):
            migration(saved)


@migrates("IndexAgent", "ThompsonSampling", "GaussianThompson", "GradientBandit")
@migrates("EXP3", "EXP4", "Hedge", "TsallisINF")
def _rewards_were_not_measured(saved: Saved) -> None:
    saved.fresh += ["policy.rewards"]


@migrates("BoundedIndexAgent", "ThompsonSampling", "EXP3", "EXP4", "Hedge", "TsallisINF")
def _the_reward_range_was_fixed(saved: Saved) -> None:
    low, high = getattr(saved.space, "reward_range", None) or (0, 1)
    is_used = 0 < high - low < math.inf and (low < 0 or high > 1) and "beta" not in saved.arguments
    saved.keep_default("reward_range", (low, high) if is_used else (0, 1))


@migrates("UCB", "MOSS", "RobustUCB", "DeltaUCB", "GradientBandit")
def _defaults_were_plain_numbers(saved: Saved) -> None:
    saved.old_defaults |= {"alpha": 1.0, "noise_std": 1.0, "learning_rate": 0.1}


@migrates("Uniform")
def _uniform_kept_no_means(saved: Saved) -> None:
    saved.fresh.append("policy.model")


@migrates("SlidingWindowUCB", "DiscountedUCB")
def _forgetting_was_not_an_index_agent(saved: Saved) -> None:
    saved.old_defaults["alpha"] = 0.5
    saved.fresh.append("policy.updates")
    for name in ("arms/", "rewards/", "cursor/"):
        saved.rename(f"policy.{name}", f"policy.model.{name}")


def _half_the_range(space: Any) -> float:
    low, high = getattr(space, "reward_range", None) or (0, 0)
    return (high - low) / 2 if 0 < high - low < LARGEST else 1.0


@migrates("GaussianThompson")
def _the_prior_was_in_the_counts(saved: Saved) -> None:
    noise_std = saved.keep_default("noise_std", _half_the_range(saved.space))
    if prior_std := saved.arguments.get("prior_std"):
        weight, arrays = (noise_std / prior_std) ** 2, saved.arrays
        arrays["policy.model.counts/"] = (arrays["policy.model.counts/"] - weight).round()
        prior_sum = weight * saved.arguments.get("prior_mean", 0.0)
        arrays["policy.model.sums/"] = arrays["policy.model.sums/"] - prior_sum


_OUR_PATHS = "policy.model.", "policy.rule.", "policy.others.", "policy.owed"
_MODEL_PATHS = {
    r"(\.fits)?\.theta/$": ".equations.theta/",
    r"(\.fits)?\.inverses\.": ".equations.inverses.",
    r"\.head\.": ".linear.",
    r"\.pupil\.": ".imputed.",
    r"\.owed/$": ".rounds_left/",
}


@migrates("LinearAgent", "KernelUCB", "NeuralLinear", "Explorer", "Auto")
def _reward_models(saved: Saved) -> None:
    """The models' fields have new names, and the policies have a reward scale."""
    arrays = saved.arrays
    for path in [path for path in arrays if path.startswith(_OUR_PATHS)]:
        new = path
        for pattern, replacement in _MODEL_PATHS.items():
            new = re.sub(pattern, replacement, new)
        arrays[new] = arrays.pop(path)
        model, _, field = new.rpartition(".")
        if field in ("counts/", "gradients/", "moments/"):
            saved.fresh += [f"{model}.prior", f"{model}.origin"]
    if "policy.model.moments/" in arrays:
        sums = arrays.pop("policy.model.sums/")
        arrays["policy.model.a_sums/"] = sums[..., 0, :, :]
        arrays["policy.model.b_sums/"] = sums[..., 1, :, :]
    for policy in ("policy", "policy.rule"):
        saved.fresh += [f"{policy}.reward_scale", f"{policy}.prior"]
    saved.old_defaults["adaptive"] = False


migrates("LinUCB", "KernelUCB")(lambda saved: saved.old_defaults.update(alpha=1.0))
migrates("LogisticUCB")(lambda saved: saved.old_defaults.update(alpha=2.0))
migrates("LogisticThompson")(lambda saved: saved.old_defaults.update(scale=1.0))
migrates("NeuralLinear")(lambda saved: saved.old_defaults.update(scale=0.5))


@migrates("LinearThompson")
def _the_scale_was_half_the_range(saved: Saved) -> None:
    saved.keep_default("scale", _half_the_range(saved.space))


@migrates("NeuralLinear")
def _biases_were_apart(saved: Saved) -> None:
    """A layer's biases are now its first column, and its first unit is a constant."""
    old = {name: saved.arrays[f"policy.model.{name}/"] for name in ("first", "later", "biases")}
    if not old["biases"].any():  # it was never trained
        saved.fresh.append("policy.model.network")
        return
    n_parts = saved.n_arms if kind_of(saved.space) == "arm-features" else 1
    n_inputs = saved.arrays["policy.model.contexts/"].shape[1] // n_parts
    for i, weights in enumerate([old["first"], *old["later"]]):
        biases = np.trim_zeros(old["biases"][i], "b")
        n, layer = len(biases), matrices(len(biases) + 1, n_inputs + 1)
        layer[1 : n + 1, : n_inputs + 1] = np.column_stack([biases, weights[:n, :n_inputs]])
        path = "policy.model.network" + ".below" * (len(old["later"]) - i)
        saved.arrays[f"{path}.weights/"], n_inputs = layer, n
        saved.fresh.append(f"{path}.history")


_AUTO_PATHS = {
    "line.": "linear.",
    "network.first.": "network.perceptron.heads.below.below.",
    "network.second.": "network.perceptron.heads.below.",
    "network.heads.": "network.perceptron.heads.",
    "network.rivalry": "network.perceptron.competition",
    "network.steps": "network.perceptron.steps",
    "steps_due": "network.steps_due",
    "memory.yardsticks": "memory.reference_sample",
}


@migrates("Auto")
def _auto_had_two_models(saved: Saved) -> None:
    """The agent keeps its scores. The four new models start with weight 0."""
    is_shared = saved.old_defaults["shared"] = kind_of(saved.space) == "arm-features"
    model, arrays = "policy.model.single." if is_shared else "policy.model.", saved.arrays
    saved.rename("policy.rule.", "policy.")
    for old, new in _AUTO_PATHS.items():
        saved.rename(model + old, model + new)
    saved.fresh += [model + name for name in ("logistic", "quadratic", "clusters", "challenger")]
    saved.fresh.append(model + "memory.forgotten")

    n, (low, high) = float(arrays[model + "memory.added/"][0]), arrays[model + "extremes/"]
    span, (gain, evidence) = high - low, arrays[model + "evidence/"]
    trust = min(max(gain / evidence, 0.0), 1.0) if evidence else 0.0
    weights = np.array([1 - trust, 0, 0, trust, 0, 0])
    products = np.eye(6) - weights - weights[:, None]  # for which these weights are the best
    arrays[model + "stacking.weights/"] = weights
    arrays[model + "stacking.products/"] = products * (evidence / span**2 if span**2 else 0.0)
    arrays[model + "fitted_span/"] = np.array([span])
    pulls = np.full(saved.n_arms, n - n**0.5) if is_shared else arrays[model + "pulls/"]
    arrays |= {"policy.bonus.pulls/": pulls, "policy.bonus.rounds/": np.array([n])}
    arrays["policy.bonus.is_binary/"] = np.zeros(1)
    saved.fresh.append("policy.bonus.earnings")

    scale = reward_scale(None)._replace(stated_low=math.nan, stated_high=math.nan)  # type: ignore[attr-defined]
    for reward in [low, high] * 4 if n else []:
        scale.observe(reward, reward)
    rewards = {f"scale.{k}": v for k, v in scale._asdict().items() if isinstance(v, np.ndarray)}
    squared_error = (arrays[model + "squared_error/"] + 0.02 * span**2) / (0.8 * (n + 1))
    rewards |= {"ends": np.array([low, high]), "age": np.array([n]), "squared_error": squared_error}
    for path in (model + "rewards.", "policy.bonus.rewards."):
        arrays |= {f"{path}{name}/": value for name, value in rewards.items()}


@migrates("PerContext")
def _bandit_per_context(saved: Saved) -> None:
    """Its bandits are stacked, and each is migrated as an agent of its own class would be."""
    saved.rename("policy.contexts/", "policy.contexts.rows/")
    saved.rename("policy.slots/", "policy.contexts.slots/")
    saved.rename("policy.n_contexts/", "policy.contexts.size/")
    chosen = saved.arguments.get("agent", "ucb")
    build = find_agent(chosen) if isinstance(chosen, str) else chosen
    cls, fixed = getattr(build, "func", build), getattr(build, "keywords", {})
    if not isinstance(cls, type):
        return
    paths = [path for path in saved.arrays if path.startswith("policy.bandits.")]
    arrays = {path.replace(".bandits", "", 1): saved.arrays.pop(path) for path in paths}
    bandit = Saved(saved.arguments, arrays, saved.space, saved.n_arms)
    migrate(cls, bandit)
    for name, value in bandit.old_defaults.items():
        if takes(cls, name) and name not in fixed:
            saved.arguments.setdefault(name, value)
    saved.arrays |= {p.replace("policy", "policy.bandits", 1): a for p, a in bandit.arrays.items()}
    saved.fresh += [path.replace("policy", "policy.bandits", 1) for path in bandit.fresh]
