"""`cbgym.check_agent`: the agent contract, as a function for each rule."""

import copy
import functools
import pickle
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from cbgym.agent.adapter import Adapter
from cbgym.agent.agent import Agent
from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import AgentFactory, find_agent, name_of
from cbgym.agent.storage import object_arguments
from cbgym.bandit.storage import load_agent
from cbgym.envs.single import BanditEnv
from cbgym.experiments.run import run
from cbgym.experiments.trial import N_ARMS, Clicks, ContractError, build, play
from cbgym.logs.log import Log

_X = np.array([1, -1], np.float32)
_ROUNDS = 60


def check_agent(cls: AgentFactory | str) -> None:
    """Play an agent on small problems, and say in plain words where it breaks the contract.

    Any class must build from the two spaces and a seed, return an arm from `act`, follow its seed
    alone, and play in `cbgym.run` as it does by hand. `mask`, `scores`, `probabilities` and
    `decide` are checked where it has them. Uneven ties, and trouble with copies or late rewards,
    are warnings for a plain class. For a `cbgym.Agent` these are errors, and it must also refuse
    bad input, learn from a log and resume from a file. How well an agent learns is not checked.

    Args:
        cls: A class, any factory such as a `functools.partial`, or a name.

    Raises:
        AssertionError: With a line for each rule that is broken.

    >>> class CountsFromOne:
    ...     def __init__(self, observation_space, action_space, *, seed=None):
    ...         self.n_arms = int(action_space.n)
    ...     def act(self, context):
    ...         return self.n_arms
    ...     def update(self, context, arm, reward):
    ...         pass
    >>> check_agent(CountsFromOne)
    Traceback (most recent call last):
    AssertionError: CountsFromOne breaks the agent contract:
    - act must return an arm, an integer from 0 to 2, got 3
    """
    factory = find_agent(cls) if isinstance(cls, str) else cls
    if not callable(factory):
        raise ValueError(f"check_agent builds its own agents: pass the class, not {cls!r}")
    mistakes = _mistakes(factory, _builds) or _mistakes(factory, _plays)
    mistakes = mistakes or _mistakes(factory, _follows_its_seed)  # later checks rely on it
    if not mistakes:
        mistakes = _mistakes(factory, _plays_with_no_context, _runs, _answers, _draws, _decides)
        minor = _mistakes(factory, _breaks_ties, _takes_late_rewards, _copies)
        if isinstance(build(factory), Agent):
            mistakes |= minor | _mistakes(factory, _refuses_bad_input, _fits, _saves)
        else:
            for mistake in minor:
                warnings.warn(f"{name_of(factory)}: {mistake}", stacklevel=2)
    if mistakes:
        lines = "".join(f"\n- {mistake}" for mistake in mistakes)
        cause = next(filter(None, mistakes.values()), None)
        raise AssertionError(f"{name_of(factory)} breaks the agent contract:{lines}") from cause


def _mistakes(factory: AgentFactory, *checks: Callable[..., None]) -> dict[str, Exception | None]:
    """What is wrong, with any exception behind it. A check's docstring is its rule."""
    mistakes: dict[str, Exception | None] = {}
    for check in checks:
        try:
            check(factory)
        except ContractError as broken:
            mistakes[str(broken)] = None
        except Exception as error:
            mistakes[f"{check.__doc__} It raised {type(error).__name__}: {error}"] = error
    return mistakes


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise ContractError(message)


def _adapt(agent: Any) -> Adapter:
    return Adapter(agent, N_ARMS)


def _alike(agent: Any, twin: Any) -> bool:
    return play(agent, 2, 2 * _ROUNDS) == play(twin, 2, 2 * _ROUNDS)


def _twins(factory: AgentFactory) -> tuple[Any, Any]:
    return build(factory, rounds=_ROUNDS), build(factory, rounds=_ROUNDS)


def _builds(factory: AgentFactory) -> None:
    """It must build as Agent(observation_space, action_space, seed=0)."""
    agent = build(factory)
    inside = getattr(agent, "sees", "context") == "context" and not isinstance(agent, LoopOwner)
    _require(
        inside, "it is outside the contract: it sees more than the context, or runs its own loop"
    )
    for method in ("act(context)", "update(context, arm, reward)"):
        _require(hasattr(agent, method.partition("(")[0]), f"it needs a method {method}")


def _plays(factory: AgentFactory) -> None:
    """It must play by act(context) and update(context, arm, reward), with rewards of 0 or 1."""
    build(factory, rounds=_ROUNDS)


def _plays_with_no_context(factory: AgentFactory) -> None:
    """It must play where there is no context, and the observation is a single 1."""
    build(factory, rounds=_ROUNDS, context=False)


def _follows_its_seed(factory: AgentFactory) -> None:
    """Two agents must be able to play side by side."""
    _require(
        _alike(build(factory), build(factory)),
        "two agents with one seed chose different arms; draw only from a generator of the agent's "
        "own, np.random.default_rng(seed), and share no state between agents",
    )


def _runs(factory: AgentFactory) -> None:
    """It must play in cbgym.run."""
    agent, rounds = build(factory, seed=3), 700
    env = functools.partial(BanditEnv, Clicks(masked=_adapt(agent).takes_mask()))
    results = run(env, {"": factory}, rounds=rounds, seeds=[3], checkpoints=rounds, n_jobs=1)
    arms = np.diff(results.runs[""].pulls, axis=0, prepend=0).argmax(axis=1)
    _require(
        play(agent, 3, rounds) == (arms.tolist(), results.regret[""][0].tolist()),
        "it chose other arms in cbgym.run than in a hand-written loop with the same seed",
    )


def _answers(factory: AgentFactory) -> None:
    """scores(context) and probabilities(context) must each give a number for every arm."""
    for name in ("scores", "probabilities"):
        agent, twin = _twins(factory)
        if callable(method := getattr(agent, name, None)):
            ask = method if name == "scores" else _adapt(agent).probabilities
            answer = np.asarray(ask(_X), float)
            sound = answer.shape == (N_ARMS,) and not np.isnan(answer).any()
            _require(sound, f"{name} must give a number for each of {N_ARMS} arms, got {answer}")
            _require(_alike(agent, twin), f"{name} changed the agent or its random stream")


def _draws(factory: AgentFactory) -> None:
    """act(context) must draw from probabilities(context)."""
    agent = build(factory, rounds=_ROUNDS)
    if not callable(getattr(agent, "probabilities", None)):
        return
    adapter = _adapt(agent)
    draws, surplus = 300, np.zeros(N_ARMS)
    for _ in range(draws):
        shares = np.asarray(adapter.probabilities(_X), float)
        sound = shares.min() >= 0 and abs(shares.sum() - 1) < 1e-6
        _require(sound, f"probabilities must be at least 0 and add up to 1, got {shares}")
        surplus += np.eye(N_ARMS)[adapter.act(_X)] - shares
    close = abs(surplus).max() < 2.5 * draws**0.5  # five standard errors, or more
    _require(close, f"act does not draw from probabilities, which were last {shares.round(3)}")
    if adapter.takes_mask("probabilities"):
        shares = adapter.probabilities(_X, np.array([False, False, True]))
        _require(np.allclose(shares, [0, 0, 1]), f"with only arm 2 left, probabilities is {shares}")


def _decides(factory: AgentFactory) -> None:
    """decide(context) must give an arm and its probability."""
    agent = build(factory, rounds=_ROUNDS // 2)
    adapter, is_stated = _adapt(agent), callable(getattr(agent, "probabilities", None))
    if not adapter.agrees_with_act("decide"):
        return
    partial_mask = np.array([True, True, False]) if adapter.takes_mask("decide") else None
    for mask in (None, partial_mask) * 10:
        shares = adapter.probabilities(_X, mask) if is_stated else None
        arm, probability = adapter.decide(_X, mask)
        _require(0 < probability <= 1, f"decide gave a probability of {probability}")
        _require(
            shares is None or np.isclose(probability, shares[arm]),
            f"decide gave arm {arm} a probability of {probability}, and probabilities {shares}",
        )


def _breaks_ties(factory: AgentFactory) -> None:
    """A fresh agent must choose an arm under any seed."""
    scores = getattr(build(factory), "scores", None)
    if callable(scores) and len(np.unique(scores(_X))) > 1:
        return
    first = [_adapt(build(factory, seed)).act(_X) for seed in range(120)]
    counts = np.bincount(first, minlength=N_ARMS)
    _require(
        counts.min() >= 18,
        f"under 120 seeds, the arms were chosen first {counts.tolist()} times; break ties at "
        "random, with a generator made from the seed",
    )


def _takes_late_rewards(factory: AgentFactory) -> None:
    """update must take any round, late or out of order."""
    agent = build(factory)
    adapter = _adapt(agent)
    adapter.update(_X, 2, 0.0, 0.5)
    for arm in reversed([adapter.act(_X) for _ in range(5)]):
        adapter.update(_X, arm, 1.0, 0.5)
    play(agent, 1, _ROUNDS)


def _copies(factory: AgentFactory) -> None:
    """It must survive copy.deepcopy and pickling."""
    ways: dict[str, Callable[[Any], Any]] = {
        "deep copy": copy.deepcopy,
        "pickle": lambda agent: pickle.loads(cloudpickle.dumps(agent)),
    }
    for name, duplicate in ways.items():
        for rounds in (0, _ROUNDS):
            agent = build(factory, rounds=rounds)
            _require(_alike(agent, duplicate(agent)), f"a {name} did not carry on as the original")


def _refuses_bad_input(factory: AgentFactory) -> None:
    """Bad input must raise a ValueError."""
    agent, twin = _twins(factory)
    good = {"context": _X, "arm": 0, "reward": 1.0, "probability": 0.5}
    contexts = [[np.nan, 0], np.array([0, np.inf]), np.full(2, 1e200), [1], np.ones((2, 3)), "ab"]
    bad: dict[str, list[Any]] = {
        "context": contexts if agent.n_inputs else [],
        "arm": [-1, N_ARMS, True, 1.0, None],
        "reward": [np.nan, np.inf, 1e200, "1", None, [1, 0]],
        "probability": [0, -0.1, 1.2, np.nan],
        "mask": [[0, 0, 0], [1, 1], [0, 1, 2]],
    }
    for method, given in (("update", good), ("act", {"context": _X, "mask": None})):
        for name, value in [(key, value) for key in given for value in bad[key]]:
            try:
                getattr(agent, method)(*(given | {name: value}).values())
            except ValueError as error:
                _require(name in str(error), f"the error for a bad {name} must name it: {error}")
            else:
                raise ContractError(f"{method} took {name}={value!r}; it must raise a ValueError")
    _require(_alike(agent, twin), "bad input was refused, but changed the agent; check it first")


def _fits(factory: AgentFactory) -> None:
    """fit(log) must learn from logged rounds."""
    agent, twin, rng = build(factory), build(factory), np.random.default_rng(0)
    contexts, arms = rng.choice([-1.0, 1.0], (_ROUNDS, 2)), rng.integers(N_ARMS, size=_ROUNDS)
    rewards = (arms == (contexts[:, 0] > 0)).astype(float)
    agent.fit(Log(contexts, arms, rewards, np.full(_ROUNDS, 1 / N_ARMS), N_ARMS))
    for context, arm, reward in zip(contexts, arms.tolist(), rewards.tolist(), strict=True):
        _adapt(twin).update(context, arm, reward, 1 / N_ARMS)
    _require(_alike(agent, twin), "fit(log) and an update for each round gave different agents")


def _saves(factory: AgentFactory) -> None:
    """It must resume from save(path) and cbgym.load_agent(path, cls)."""
    for rounds in (0, 3 * _ROUNDS):
        agent = build(factory, rounds=rounds)
        with tempfile.TemporaryDirectory() as folder:
            agent.save(path := Path(folder, "agent"))
            loaded = load_agent(path, type(agent), **object_arguments(agent))
        _require(
            _alike(agent, loaded),
            "a saved and loaded agent did not carry on as the original; keep all that it learns "
            "in its attributes, or in fields of its policy that are not Scratch",
        )
