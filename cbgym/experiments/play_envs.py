"""Playing a run through real environments, for wrappers, vectors and agents that need them."""

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from cbgym.agent.adapter import Adapter
from cbgym.agent.loop_owner import LoopOwner
from cbgym.envs.base import Listener, bases_of
from cbgym.envs.tally import Tally
from cbgym.envs.vector import Stacked
from cbgym.envs.wrappers.feedback import feedback_holder
from cbgym.envs.wrappers.ledger import Recorder
from cbgym.envs.wrappers.regret import vector_masks
from cbgym.experiments.meter import Meter
from cbgym.experiments.run_log import Columns
from cbgym.problems.block import Block
from cbgym.spaces import count_arms


def play_envs(
    agent: Any,
    build: Callable[[], Any],
    seed: int,
    rounds: int,
    logged: bool,
    tally: Tally,
    meter: Meter,
) -> Columns:
    """Play on what `build` makes, and count the rounds in `tally`. Gives the columns of any log."""
    recorder, rows = Recorder(functools.partial(_add_in_order, tally)), []
    listeners: list[Listener] = [recorder, meter] if isinstance(agent, LoopOwner) else [recorder]

    def make_env() -> Any:
        env = build()
        for base, listener in itertools.product(bases_of(env), listeners):
            base.listeners.append(listener)
            undo.callback(base.listeners.remove, listener)
        return env

    with ExitStack() as undo:
        if isinstance(agent, LoopOwner):
            agent.play(make_env, rounds)
        elif isinstance(env := make_env(), VectorEnv):
            _play_vector(agent, env, seed, rounds, meter)
        else:
            rows = list(play_rounds(agent, env, seed, rounds, logged, meter))
    recorder.flush()
    if tally.rounds < rounds:
        raise ValueError(f"only {tally.rounds} of {rounds} rounds were really played")
    return list(zip(*rows, strict=True))


def _add_in_order(tally: Tally, block: Block, arms: Any, rewards: Any) -> None:
    """Count the rounds of a vector environment's copies as one run."""
    if isinstance(block, Stacked):
        block = block.in_order()
        arms, rewards = (x.swapaxes(0, 1).reshape(-1, *x.shape[2:]) for x in (arms, rewards))
    tally.add(block, arms, rewards)


def play_rounds(
    agent: Any, env: Any, seed: int, rounds: int, logged: bool, meter: Meter
) -> Iterator[tuple[Any, ...]]:
    """Anyone's agent on any environment. For a log, yields context, arm, reward, p and mask."""
    sees = getattr(agent, "sees", "context")
    if sees == "means":
        agent.env = env
    adapter, holder = Adapter(agent, count_arms(env.action_space)), feedback_holder(env)
    by_slot = bool(env.action_space.shape) and holder is None
    decides = logged or (holder is not None and adapter.needs_probability)
    choose = adapter.decide if decides else adapter.choose
    masks = env.get_wrapper_attr("action_masks") if adapter.takes_mask() else None
    waiting: dict[int, float | None] = {}
    context, _ = env.reset(seed=seed)
    for t in range(rounds):
        mask = masks and np.asarray(masks())
        arm, probability = choose(context, None if mask is None or all(mask.data) else mask)
        shown = np.array(context) if logged else None  # a wrapper may write over its own
        _, reward, _, _, info = env.step(arm)
        reward = info["rewards"] if by_slot else reward
        if sees == "rewards":
            agent.update(context, env.get_wrapper_attr("all_rewards"))
        elif holder is None:
            adapter.update(context, arm, reward, probability)
        else:
            if decides:
                waiting[t] = probability
            for late in holder.feedback:
                adapter.update(late.context, late.arm, late.reward, waiting.pop(late.round, None))
        if logged:
            yield shown, arm, reward, probability, mask
        meter.advance(1)
        context, _ = env.reset()


def _play_vector(agent: Any, envs: Any, seed: int, rounds: int, meter: Meter) -> None:
    """An agent that takes batches, on a vector environment. No two seeds share a copy's rounds."""
    n, adapter = envs.num_envs, Adapter(agent, count_arms(envs.single_action_space))
    shape = envs.action_space.shape
    resets_itself = envs.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP
    contexts, _ = envs.reset(seed=seed * n)
    for done in range(0, rounds, n):
        masks = vector_masks(envs) if adapter.takes_mask() else None
        arms, probabilities = adapter.choose(contexts, masks)
        if np.shape(arms) != shape:
            raise ValueError(
                f"on a vector environment, {type(agent).__name__}.act gets {n} contexts and must "
                f"return {' × '.join(map(str, shape))} arms, got shape {tuple(np.shape(arms))}"
            )
        following, rewards, _, _, info = envs.step(np.asarray(arms))
        rewards = info.get("final_info", info)["rewards"] if shape[1:] else rewards
        adapter.update(contexts, arms, rewards, probabilities)
        meter.advance(min(n, rounds - done))
        contexts = following if resets_itself else envs.reset()[0]
