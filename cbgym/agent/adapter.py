"""One way to call anyone's agent, whether or not it takes a mask or a probability."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cbgym.base.arrays import Bools

_MASK_NAMES = "mask", "action_mask", "action_masks", "available", "available_arms"
_PROBABILITY_NAMES = "probability", "propensity", "prob", "p"


class Adapter:
    """Calls an agent with the arguments that its methods take, and no others.

    `run`, `evaluate`, replay, `fit` and the recorder all call agents through this class, so an
    agent that works in one of them works in all.

    >>> class First:
    ...     def act(self, context):
    ...         return 0
    >>> Adapter(First(), n_arms=2).act([1.0], mask=np.array([True, False]))
    0
    """

    def __init__(self, agent: Any, n_arms: int) -> None:
        self.agent, self.n_arms = agent, n_arms

    def takes_mask(self, method: str = "act") -> bool:
        """Whether this method can be told which arms are available."""
        return self._masks[method] is not None

    def mask_name(self) -> str | None:
        """The keyword under which `act` is given a mask, if it is not given by position."""
        return self._masks["act"] and self._masks["act"].name

    @functools.cached_property
    def needs_probability(self) -> bool:
        """Whether `update` cannot learn without the probability of the arm played."""
        if self._probability is None:
            return False
        return self._probability.required or bool(getattr(self.agent, "weighted", False))

    @functools.cached_property
    def can_decide(self) -> bool:
        """Whether the probability of the arm that `act` plays can be known."""
        return self.agrees_with_act("decide") or self.agrees_with_act("probabilities")

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether `act(context)` and `update(context, arm, reward)` are complete calls."""
        return not any(each and each.required for each in (self._masks["act"], self._probability))

    def agrees_with_act(self, method: str) -> bool:
        """Whether the agent has this method, and no subclass has since overridden only `act`."""
        for owner in (self.agent, *type(self.agent).__mro__):
            names = getattr(owner, "__dict__", {})
            if method in names or "act" in names:
                return method in names
        return hasattr(self.agent, method)

    def require_decide(self) -> None:
        """Raise an error if the probability of the arm played cannot be known."""
        if not self.can_decide:
            name = type(self.agent).__name__
            problem = "overrides act but not" if hasattr(self.agent, "decide") else "has no"
            raise ValueError(f"true propensities are needed here, and {name} {problem} decide()")

    def act(self, context: Any, mask: Bools | None = None) -> Any:
        """The arm that the agent returns. It is not checked."""
        return self._ask("act", context, mask)

    def decide(self, context: Any, mask: Bools | None = None) -> tuple[Any, float]:
        """An arm, and the probability with which it was drawn."""
        if self._has_decide:
            arm, probability = self._ask("decide", context, mask)
            return arm, probability
        self.require_decide()
        distribution = np.array(self.probabilities(context, mask))  # first: `act` may change it
        arm = self.act(context, mask)
        return arm, float(distribution[arm])

    def choose(self, context: Any, mask: Bools | None = None) -> tuple[Any, float | None]:
        """An arm as `act` gives it, with its probability only if `update` must be given one."""
        if self._probability is not None and self._probability.required:
            return self.decide(context, mask)
        return self.act(context, mask), None

    def probabilities(self, context: Any, mask: Bools | None = None) -> Any:
        """The agent's distribution over the arms. Check `agrees_with_act` before trusting it."""
        return self._ask("probabilities", context, mask)

    def update(self, context: Any, arm: Any, reward: Any, probability: float | None = None) -> None:
        """Teach the agent one round. It gets the probability if that is known and it takes one."""
        parameter = self._probability
        if parameter is None or (probability is None and not parameter.required):
            self.agent.update(context, arm, reward)
        elif probability is None:
            name = type(self.agent).__name__
            raise ValueError(f"{name}.update needs a probability, and none is known here")
        elif parameter.name is None:
            self.agent.update(context, arm, reward, probability)
        else:
            self.agent.update(context, arm, reward, **{parameter.name: probability})

    def _ask(self, method: str, context: Any, mask: Bools | None) -> Any:
        function, parameter = getattr(self.agent, method), self._masks[method]
        if parameter is None or (mask is None and not parameter.required):
            return function(context)
        mask = np.ones(self.n_arms, bool) if mask is None else mask
        if parameter.name is None:
            return function(context, mask)
        return function(context, **{parameter.name: mask})

    @functools.cached_property
    def _has_decide(self) -> bool:
        return self.agrees_with_act("decide")

    @functools.cached_property
    def _masks(self) -> dict[str, "_Parameter | None"]:
        methods = "act", "decide", "probabilities"
        return {method: _find(self.agent, method, 1, _MASK_NAMES) for method in methods}

    @functools.cached_property
    def _probability(self) -> "_Parameter | None":
        return _find(self.agent, "update", 3, _PROBABILITY_NAMES)


class _Parameter(NamedTuple):
    name: str | None  # None if it is passed by position
    required: bool


def _find(agent: Any, method: str, position: int, names: tuple[str, ...]) -> _Parameter | None:
    """The parameter that has one of these names, or else is required at this position.

    A method with `*args` or `**kwargs` is taken to pass them on to the method that it overrides.
    """
    forwarded = None
    for function in _definitions(agent, method):
        parameters = _parameters(function)
        positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        for each in parameters:
            required, in_place = each.default is each.empty, positional[position:][:1] == [each]
            if each.name in names and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                by_position = forwarded is not None and forwarded.name is None
                return _Parameter(None if by_position else each.name, required)
            if in_place and (required or each.name in names):
                return _Parameter(None, required)
        kinds = {each.kind for each in parameters}
        if inspect.Parameter.VAR_KEYWORD in kinds:
            forwarded = forwarded or _Parameter(names[0], False)
        elif inspect.Parameter.VAR_POSITIONAL in kinds:
            forwarded = _Parameter(None, False)
        else:
            return None
    return forwarded


def _definitions(agent: Any, method: str) -> Iterator[Callable[..., Any]]:
    """The agent's method, and then each method that it overrides, all bound to the agent."""
    if hasattr(agent, method):
        yield getattr(agent, method)
        owners = [cls for cls in type(agent).__mro__ if inspect.isfunction(vars(cls).get(method))]
        yield from (vars(cls)[method].__get__(agent) for cls in owners)


def _parameters(function: Callable[..., Any]) -> tuple[inspect.Parameter, ...]:
    if inspect.ismethod(function):
        return _method_parameters(function.__func__)
    try:
        return tuple(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a function of an extension module may have no signature
        return ()


@functools.lru_cache(maxsize=256)
def _method_parameters(function: Callable[..., Any]) -> tuple[inspect.Parameter, ...]:
    """Cached, because a run builds an agent for every seed."""
    return _parameters(functools.partial(function, None))
