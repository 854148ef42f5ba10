"""Reading what an agent believes about each arm, without changing the agent."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.policy import Greedy, Sampler
from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Floats, Ints

Kind = Literal["scores", "probabilities", "beta", "gaussian"]
_CALLS = 200  # of `act`, to estimate the probabilities of an agent that does not state them


@dataclasses.dataclass(frozen=True)
class Belief:
    """What an agent believes in one context. Each array has an entry for each arm.

    Attributes:
        kind: What explains its choices: the highest of its `"scores"`, a draw from its
            `"probabilities"`, or draws from `"beta"` or `"gaussian"` posteriors.
        probabilities: How likely it is to play each arm.
        is_estimated: Whether the probabilities were counted from draws.
        available: Which arms may be played, or None for all.
        scores: The agent's `scores`, if it has that method.
        estimates: The predicted rewards, where a score is such an estimate plus a bonus.
        posteriors: The two parameters of each posterior, as two rows.
        reward_range: The interval over which a Beta posterior is stretched.
        unit: What scores, estimates and posteriors measure.
    """

    kind: Kind
    probabilities: Floats
    is_estimated: bool = False
    available: Bools | None = None
    scores: Floats | None = None
    estimates: Floats | None = None
    posteriors: Floats | None = None
    reward_range: tuple[float, float] = (0.0, 1.0)
    unit: Literal["reward", "log-odds"] = "reward"

    @property
    def is_undecided(self) -> bool:
        """Whether all arms have the same finite score, as they often do before the first round."""
        scores = self.scores
        return scores is not None and bool(np.isfinite(scores[0]) and (scores == scores[0]).all())

    def reason(self, arm: int, names: Sequence[str]) -> str:
        """Why the agent played this arm, in a sentence or two."""
        name, chance = names[arm], self.probabilities[arm]
        if self.kind == "scores" and self.scores is not None and chance > 0:
            return self._highest_score(self.scores[arm], arm, name)
        percent = "under 1%" if chance < 0.005 else "over 99%" if 0.995 < chance < 1 else ""
        percent = percent or f"{'about ' * self.is_estimated}{chance:.0%}"
        if self.posteriors is not None and self.posteriors[0, arm] == np.inf:
            return f"It has not tried {name} yet, and tries each arm once before it draws."
        if self.posteriors is not None:
            return (
                f"It drew a number from each arm's posterior, and the draw for {name} was the "
                f"highest. The chance of that was {percent}."
            )
        if chance == 1:
            return f"It was sure to play {name}."
        told = f"It chose at random, and the chance of {name} was {percent}."
        favourite = int(self.probabilities.argmax())
        if self.probabilities[favourite] > 1.5 * chance:
            told += f" It is exploring: its favourite is {names[favourite]}."
        return told

    def _highest_score(self, score: float, arm: int, name: str) -> str:
        if score == np.inf:
            return f"It has not tried {name} yet, so that arm's score is infinite."
        rank = "the highest" if self.probabilities[arm] == 1 else "a tie for the highest"
        among = "" if self.available is None else " among the available arms"
        told = f"That arm has {rank} score{among}, {score:.3g}"
        if self.estimates is None or not score > (estimate := self.estimates[arm]):
            return f"{told}."
        told += f": an estimate of {estimate:z.3g} plus a bonus of {score - estimate:.3g}."
        exploring = (estimate < self.estimates).any(
            where=True if self.available is None else self.available
        )
        return told + " It is exploring: another arm has a higher estimate." * bool(exploring)


def read_belief(agent: Any, context: Any, n_arms: int, mask: Bools | None = None) -> Belief:
    """The belief of a built-in agent or of anyone's own class, in this context."""
    agent = _safe_copy(agent)
    scores = _values(agent.scores(context), n_arms, "scores") if hasattr(agent, "scores") else None
    policy: Any = agent.policy if isinstance(agent, Agent) else None
    estimates = _estimates(agent, policy, n_arms)  # a model keeps those of the last `scores`
    posteriors = _posteriors(policy, n_arms) if isinstance(policy, Sampler) else {}
    adapter = Adapter(agent, n_arms)
    mask = mask if adapter.takes_mask() else None
    if is_stated := adapter.agrees_with_act("probabilities"):
        chances = _values(adapter.probabilities(context, mask), n_arms, "probabilities")
    else:
        chances = _count_choices(Adapter(copy.deepcopy(agent), n_arms), context, mask)
    is_estimated = not is_stated or isinstance(policy, Sampler)
    belief = Belief("probabilities", chances, is_estimated, mask, scores)
    if type(getattr(policy, "model", None)).__name__ == "LogOdds":
        belief = dataclasses.replace(belief, unit="log-odds")
    if posteriors and is_stated:
        return dataclasses.replace(belief, **posteriors)
    if scores is not None and _plays_highest(scores, chances, mask):
        # While all scores are equal, even a random agent plays the highest, so check more.
        has_bonus = estimates is not None and (scores != estimates).any()
        if has_bonus or isinstance(policy, Greedy) or not (belief.is_undecided and is_stated):
            return dataclasses.replace(belief, kind="scores", estimates=estimates)
    return belief


def read_values(agent: Any, contexts: Floats, n_arms: int) -> tuple[str, Floats]:
    """The `"scores"`, or else the `"probabilities"`, in each of many contexts."""
    agent, contexts = _safe_copy(agent), contexts.astype(np.float32)
    if hasattr(agent, "scores"):
        return "scores", np.array([_values(agent.scores(x), n_arms, "scores") for x in contexts])
    adapter = Adapter(agent, n_arms)
    if adapter.agrees_with_act("probabilities"):
        rows = [_values(adapter.probabilities(x), n_arms, "probabilities") for x in contexts]
        return "probabilities", np.array(rows)
    return "probabilities", np.eye(n_arms)[[arm_index(adapter.act(x), n_arms) for x in contexts]]


def arm_names(given: Sequence[Any] | None, n_arms: int) -> list[str]:
    """A name for each arm that can stand in a sentence."""
    names = map(str, range(n_arms) if given is None else given)
    return [f"arm {name}" if name.isdigit() or not name else name for name in names]


def uses_context(agent: Any) -> bool:
    """False only for an agent that says that it ignores the context."""
    return not isinstance(agent, Agent) or (agent.n_inputs > 0 and agent.sees == "context")


def best_arms(values: Floats) -> Ints:
    """The arm with the highest value in each row, or -1 where several are tied."""
    is_best = values == values.max(axis=1, keepdims=True)
    return np.where(is_best.sum(axis=1) == 1, is_best.argmax(axis=1), -1)


def _safe_copy(agent: Any) -> Any:
    """A copy, unless the agent is built in. A student's `scores` may draw random numbers."""
    is_built_in = isinstance(agent, Agent) and type(agent).__module__.startswith("cbgym.")
    return agent if is_built_in else copy.deepcopy(agent)


def _values(answer: Any, n_arms: int, method: str) -> Floats:
    if np.shape(answer) != (n_arms,):
        raise ValueError(f"{method} must return a number for each of {n_arms} arms, got {answer!r}")
    return np.array(answer, np.float64)


def _count_choices(adapter: Adapter, context: Any, mask: Bools | None) -> Floats:
    arms: list[int] = []
    while len(arms) < (_CALLS if len(set(arms)) > 1 else _CALLS // 10):
        arms.append(arm_index(adapter.act(context, mask), adapter.n_arms))
    return np.bincount(arms, minlength=adapter.n_arms) / len(arms)


def _plays_highest(scores: Floats, chances: Floats, mask: Bools | None) -> bool:
    available = scores if mask is None else scores[mask]
    return bool((scores[chances > 0] >= available.max()).all())


def _estimates(agent: Any, policy: Any, n_arms: int) -> Floats | None:
    model = getattr(policy, "model", None)
    for values in (getattr(model, "estimates", None), getattr(agent, "means", None)):
        if isinstance(values, np.ndarray) and values.ndim == 1 and len(values) >= n_arms:
            return np.array(values[:n_arms], np.float64)
    return None


def _posteriors(policy: Any, n_arms: int) -> dict[str, Any]:
    """The fields of a `Belief` for a built-in Thompson sampler, right after its `scores`."""
    arms = range(n_arms)
    if hasattr(policy, "posterior"):
        ends = tuple(float(policy.rewards.original(end)) for end in (0.0, 1.0))
        pairs = np.transpose([policy.posterior(arm) for arm in arms])
        return {"kind": "beta", "posteriors": pairs, "reward_range": ends}
    if hasattr(policy, "stds"):
        return {"kind": "gaussian", "posteriors": np.array([policy.means, policy.stds])}
    if hasattr(policy, "fixed_scale"):
        stds = [policy.scale() * policy.model.width(arm) for arm in arms]
        return {"kind": "gaussian", "posteriors": np.array([policy.model.estimates[:n_arms], stds])}
    return {}
