"""`cbgym watch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbgym.agent.names import parse_setting
from cbgym.cli.options import Settings
from cbgym.cli.output import check_file


def command(
    env: Annotated[str, Argument(help="An environment's id.")],
    agents: Annotated[
        str | None,
        Option(help="Names or file.py:Class, with any settings. By default two that suit ENV."),
    ] = None,
    rounds: Annotated[int, Option(help="The length of the lesson.")] = 300,
    seed: Annotated[int, Option(help="Fixes the rounds and the agents' random choices.")] = 0,
    settings: Settings = None,
    out: Annotated[Path, Option(help="The page to write.")] = Path("lesson.html"),
    force: Annotated[bool, Option("--force", help="Replace the page if it exists.")] = False,
) -> None:
    """Write a page that shows, round by round, what agents believe and why they choose."""
    import gymnasium as gym

    from cbgym.classroom.advisers import classic_agents
    from cbgym.classroom.watching import watch
    from cbgym.envs.base import base_of
    from cbgym.envs.registry import find_spec

    check_file(out, "--out", force)
    arguments = dict(map(parse_setting, settings or []))
    chosen = agents or classic_agents(base_of(gym.make(find_spec(env), **arguments)).problem)
    lesson = watch(env, chosen, rounds=rounds, seed=seed, env_kwargs=arguments)
    out.parent.mkdir(parents=True, exist_ok=True)
    lesson.save(out, force=force)
    print(f"Wrote {out}. Open it in a browser.")
