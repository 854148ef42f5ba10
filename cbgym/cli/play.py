"""`cbgym play`."""

import secrets
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Option

from cbgym.agent.names import parse_setting
from cbgym.base.arguments import whole
from cbgym.base.arrays import Bools, Floats, Singles
from cbgym.base.seeding import generator
from cbgym.cli.options import Settings
from cbgym.envs.base import base_of
from cbgym.envs.picture import MAX_BARS, context_form, context_shape
from cbgym.envs.registry import find_spec
from cbgym.envs.wrappers.benchmarks import BENCHMARKS
from cbgym.envs.wrappers.regret import RegretTracker
from cbgym.problems.problem import Problem

_SHADES = " .:-=+*#%@"


def command(
    env: Annotated[str, Argument(help="An environment's id.")] = "BernoulliBandit-v0",
    rounds: Annotated[int, Option(help="How many times you pull an arm.")] = 30,
    seed: Annotated[int | None, Option(help="Replays a game; by default a new one.")] = None,
    settings: Settings = None,
    agents: Annotated[
        str | None, Option(help="Names or file.py:Class. By default two that suit ENV.")
    ] = None,
    reasons: Annotated[
        bool, Option(help="After each pull, show what the agents would have played, and why.")
    ] = True,
) -> None:
    """Pull the arms yourself. See what classic agents would have done, and why."""
    from cbgym.classroom.advisers import Advisers, classic_agents
    from cbgym.classroom.instances import draw_arguments

    rounds, seed = whole("rounds", rounds), secrets.randbelow(10**6) if seed is None else seed
    given = dict(map(parse_setting, settings or []))
    arguments = draw_arguments(env, given, generator(seed, "game"))
    game = RegretTracker(gym.make(find_spec(env), **arguments))
    problem = base_of(game).problem
    if not isinstance(game.action_space, gym.spaces.Discrete):
        raise ValueError("this game needs an environment in which an action is one arm")
    chosen = agents or classic_agents(problem)
    advisers = Advisers(game, chosen, seed)
    totals, hidden = np.zeros(problem.n_arms), np.zeros(problem.n_arms)
    print(f"{env}, seed {seed}. Earn all you can in {rounds} rounds. Type an arm, or q to stop.")
    for turn in range(rounds):
        context, _ = game.reset(seed=None if turn else seed)
        means, available = base_of(game).mean_rewards, game.action_masks()
        print()
        _show_context(problem, context)
        _show_arms(problem, game.pulls, totals, "available", None if available.all() else available)
        arm = _ask(f"Round {turn + 1} of {rounds}. Arm: ", available)
        if arm is None:
            break
        reward = float(game.step(arm)[1])
        totals[arm] += reward
        hidden += means
        print(f"Arm {arm} paid {reward:.3g}. You have {totals.sum():.4g}.")
        if reasons:
            for line in advisers.comment(context, available, arm, reward):
                Console().print(Text(line, "dim"))
    if not game.rounds:
        return
    print(f"\nAfter {game.rounds} rounds:")
    _show_arms(problem, game.pulls, totals, "hidden mean", hidden / game.rounds)
    _compare(game, totals.sum(), env, chosen, arguments, seed)


def _ask(prompt: str, available: Bools) -> int | None:
    """An available arm, or None to stop."""
    arms = {str(arm): int(arm) for arm in np.flatnonzero(available)}
    while True:
        try:
            typed = input(prompt).strip().lower()
        except (EOFError, KeyboardInterrupt):
            return None
        if typed in arms or typed in ("q", "quit"):
            return arms.get(typed)
        print(f"Type one of {', '.join(arms)}, or q to stop.")


def _show_context(problem: Problem, context: Singles) -> None:
    form, table = context_form(problem), context.reshape(context_shape(problem))
    if form == "none":
        return
    if form == "image":
        levels = np.interp(table, [table.min(), table.max()], [0, len(_SHADES) - 1]).astype(int)
        print("\n".join("".join(2 * _SHADES[level] for level in row) for row in levels))
        return
    heading = {"experts": "Expert", "arms": "Arm"}.get(form)
    lines = (
        {f"{heading} {i}": row for i, row in enumerate(table)} if heading else {"Context": table}
    )
    names = problem.feature_names if len(lines) == 1 else None
    for heading, row in lines.items():
        entries = [f"{x:.2g}" for x in row]
        if names is not None:
            entries = [f"{name}={x:.3g}" for name, x in zip(names, row, strict=True) if x]
        more = ["..."] * (len(entries) > MAX_BARS)
        print(f"{heading}: {', '.join(entries[:MAX_BARS] + more)}")


def _show_arms(problem: Problem, pulls: Any, totals: Floats, heading: str, extra: Any) -> None:
    names = problem.arm_names
    columns = {
        "arm": [f"{arm} {'' if names is None else names[arm]}" for arm in range(len(pulls))],
        "pulls": list(map(str, pulls)),
        "average": [f"{x / n:.3g}" if n else "" for x, n in zip(totals, pulls, strict=True)],
    }
    if extra is not None:
        columns[heading] = [
            ("no", "yes")[x] if type(x) is bool else f"{x:.3g}" for x in extra.tolist()
        ]
    _print_table(columns)


def _compare(
    game: RegretTracker, reward: float, env: str, agents: Any, arguments: Any, seed: int
) -> None:
    from cbgym.experiments.run import run

    totals = {"fixed-arm": "fixed_arm_regret", "policy": "policy_regret"}
    benchmark = base_of(game).problem.benchmark
    benchmark = benchmark if benchmark in totals else "best-arm"
    results = run(
        env, agents, rounds=game.rounds, seeds=[seed], env_kwargs=arguments, regret=benchmark
    )
    yours = getattr(game, totals.get(benchmark, "cumulative_regret"))
    regrets = [yours, *(curve[0, -1] for curve in results.regret.values())]
    rewards = [reward, *(curve[0, -1] for curve in results.reward.values())]
    print("\nOn the same rounds:")
    _print_table(
        {
            "player": ["You", *results.regret],
            "regret": [f"{x:.2f}" for x in regrets],
            "reward": [f"{x:.2f}" for x in rewards],
        }
    )
    print(f"Regret is the mean reward that was lost, compared with {BENCHMARKS[benchmark]}.")


def _print_table(columns: dict[str, list[str]]) -> None:
    first, *others = columns
    headings = [Column(heading, justify="right") for heading in others]
    table = Table(first, *headings, box=box.SIMPLE_HEAD, show_edge=False)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row))
    Console().print(table)
