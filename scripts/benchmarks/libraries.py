"""Our agents beside the matching agents of river, MABWiser, coba and Vowpal Wabbit."""

import functools
import time
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

import cbgym
from cbgym.agent.names import find_agent

from . import players
from .core import runs
from .players import Given, Play
from .timing import Job, Row, figure, seconds

ROUNDS = 2000
PLAIN = "BernoulliBandit-v0", {"means": np.linspace(0.1, 0.9, 10)}
LINEAR = "LinearContextual-v0", {"n_arms": 10, "context_dim": 20}
Rivals = dict[str, Callable[[Given], Play]]


def river(name: str, **settings: float) -> Rivals:
    return {"river": functools.partial(players.river, name, **settings)}


def mabwiser(name: str, **settings: float) -> Rivals:
    return {"MABWiser": functools.partial(players.mabwiser, name, **settings)}


def coba(name: str, **settings: float) -> Rivals:
    return {"coba": functools.partial(players.coba, name, **settings)}


def vowpal(flags: str, player: Callable[[str, Given], Play] = players.vowpal) -> Rivals:
    return {"Vowpal Wabbit": functools.partial(player, flags)}


CONTEXT_FREE = {
    "uniform": river("RandomPolicy") | mabwiser("Random") | coba("RandomLearner"),
    "epsilon-greedy": river("EpsilonGreedy", epsilon=0.1)
    | mabwiser("EpsilonGreedy", epsilon=0.1)
    | coba("BanditEpsilonLearner", epsilon=0.1),
    "ucb": river("UCB", delta=1) | mabwiser("UCB1", alpha=1),
    "ucb-tuned": coba("BanditUCBLearner"),
    "bayes-ucb": river("BayesUCB"),
    "thompson": river("ThompsonSampling") | mabwiser("ThompsonSampling"),
    "softmax": mabwiser("Softmax", tau=0.1),
    "exp3": river("Exp3", gamma=0.08),
}
CONTEXTUAL = {
    "linucb": river("LinUCBDisjoint") | mabwiser("LinUCB", alpha=1) | coba("LinUCBLearner"),
    "linear-thompson": mabwiser("LinTS", alpha=1) | coba("LinTSLearner"),
    "epsilon-greedy": mabwiser("LinGreedy", epsilon=0.1) | vowpal("--epsilon 0.1"),
    "softmax": vowpal("--softmax --lambda 10", players.vowpal_adf),
    "squarecb": vowpal("--squarecb", players.vowpal_adf),
    "regcb": vowpal("--regcbopt --cb_min_cost -5 --cb_max_cost 5", players.vowpal_adf),
    "bagging": vowpal("--bag 4"),
    "cover": vowpal("--cover 4"),
}
# These give our agents the fixed formulas that the rivals use.
SETTINGS = {"ucb": ":alpha=1", "linucb": ":alpha=1", "linear-thompson": ":scale=1"}


def draw(env: gym.Env) -> Given:
    stream = cbgym.Stream(problem := env.get_wrapper_attr("problem"), np.random.default_rng(0))
    blocks = [stream.next_block() for _ in range(4)]
    tables = [(b.contexts[:, : problem.context_dim], b.means, b.rewards()) for b in blocks]
    return Given(*(np.concatenate(column)[:ROUNDS] for column in zip(*tables, strict=True)))


def ours(name: str, env: gym.Env, given: Given) -> Play:
    factory = find_agent(name)
    contexts = given.contexts if given.contexts.size else [env.reset()[0]] * ROUNDS
    rounds = list(zip(contexts, given.rewards.tolist(), strict=True))

    def play() -> list[int]:
        agent, played = factory(env.observation_space, env.action_space, seed=0), []
        for context, paid in rounds:
            played.append(arm := agent.act(context))
            agent.update(context, arm, paid[arm])
        return played

    return play


def compare(name: str, rivals: Rivals, id: str, arguments: dict) -> Iterator[Row]:
    """Every rival plays once; the fastest then races us."""
    env = gym.make(id, **arguments)
    given, trials = draw(env), {}
    for library, prepare in rivals.items():
        play, began = prepare(given), time.process_time()
        regret = given.regret(play())
        trials[library] = time.process_time() - began, regret, play
    fastest = min(trials, key=lambda library: trials[library][0])
    _, their_regret, theirs = trials.pop(fastest)
    agent = name + SETTINGS.get(name, "")
    mine = ours(agent, env, given)
    jobs = [Job(theirs, ROUNDS), Job(mine, ROUNDS)]
    if name in ("ucb", "linucb"):
        jobs.append(runs(id, agent, 10_000, 32, **arguments))
    times = seconds(*jobs, repeats=3, clock=time.process_time)
    rival, calls, *whole = (job.count / took for job, took in zip(jobs, times, strict=True))
    note = f"{given.regret(mine()):.0f} vs {their_regret:.0f}" + "".join(
        f"; {library}: {figure(ROUNDS / took)}/s, {regret:.0f}"
        for library, (took, regret, _) in trials.items()
    )
    job = f"{name}, d=20" if given.contexts.size else name
    yield Row(f"`act`+`update`, {job}", fastest, calls, rival, "rounds/s", calls / rival, 2, note)
    for rate in whole:
        yield Row(f"`run`, {job}, 32 × 10,000", fastest, rate, rival, "rounds/s", rate / rival, 100)


def rows() -> Iterator[Row]:
    for table, problem in ((CONTEXT_FREE, PLAIN), (CONTEXTUAL, LINEAR)):
        for name, rivals in table.items():
            yield from compare(name, rivals, *problem)
