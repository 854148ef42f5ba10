"""Changing the served model: deploying one that fits the requests, freezing, rolling back."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

from cbgym.agent.agent import Agent
from cbgym.bandit.bandit import Bandit
from cbgym.base.arguments import whole
from cbgym.logs.database.schema import select
from cbgym.service.catalogue import Items, checked_items, offer_of
from cbgym.service.engine import Engine
from cbgym.service.models import Model, find_checkpoint, from_bytes, to_bytes
from cbgym.service.requests import arm_id, split_arms

RECENT = 200  # how many requests a new model's features are looked for in
_HINT = "deploy it with force if the requests are about to change"


def prepare(
    engine: Engine,
    agent: Any,
    arms: Iterable[str | int] | None,
    features: Iterable[str] | None,
    learning: bool,
) -> tuple[Model, Items | None]:
    """A model with its own copy of the agent, and the catalogue that a `Bandit` brings."""
    name = "the agent"
    if isinstance(agent, str | os.PathLike):
        name, agent = str(agent), Path(agent).expanduser().read_bytes()
    elif not isinstance(agent, Bandit | Agent | bytes):
        raise ValueError(f"only a cbgym.Bandit or a cbgym.Agent can be deployed; got {agent!r}")
    saved = agent if isinstance(agent, bytes) else to_bytes(agent)
    copy, items = from_bytes(saved, engine.learner.given, name), None
    if isinstance(copy, Bandit):
        if arms is not None or features is not None:
            raise ValueError("a Bandit takes any named arms and features; do not list them")
        items = checked_items(copy.offer()) if copy.arms else None
        if copy.agent is None:
            copy.remove_arms(copy.arms)  # or every checkpoint would hold the catalogue again
    elif arms is not None:
        copy.arms = tuple(map(arm_id, split_arms(arms)[0]))
    return Model(copy, None if features is None else list(map(str, features)), learning), items


def check_against_requests(engine: Engine, model: Model) -> None:
    with engine.store.writing() as db:
        recent = db.rows(f"{select('context')} ORDER BY number DESC LIMIT {RECENT}")
        latest = db.rows(f"{select('arms')} ORDER BY number DESC LIMIT 1")
        if not latest:
            return
        arms = engine.menus.arms(latest[0][0])
    contexts = [orjson.loads(context) for (context,) in recent]
    try:
        model.score_offer(contexts[0], offer_of(arms))
    except ValueError as error:
        raise ValueError(
            f"it could not have answered the latest request ({error}); "
            f"name its arms and features, or {_HINT}"
        ) from None
    if missing := set.intersection(*(set(model.missing(each)) for each in contexts)):
        raise ValueError(
            f"it was trained on {sorted(missing)[:10]}, which recent requests lack: the latest "
            f"sent {sorted(contexts[0])[:10]}; rename the features, or {_HINT}"
        )


def freeze(engine: Engine, frozen: bool) -> int:
    learner = engine.learner
    with engine.store.locked():
        learner.join()
        learner.follow()
        old = learner.current()
        copy = from_bytes(to_bytes(old.agent), learner.given, "the model")
        model = Model(copy, old.features, learning=not frozen)
        model.inherited = old.learned()
        return learner.replace(model, "frozen" if frozen else "thawed", erasures=learner.erasures)


def roll_back(engine: Engine, version: int | None, checkpoint: int | None) -> int:
    if version is not None and checkpoint is not None:
        raise ValueError("give a version or a checkpoint, not both")
    with engine.store.writing() as db:
        facts = engine.store.facts
        erasures = facts["erasures"]
        if checkpoint is None:
            kind, latest = "version", facts["version"] - 1
            wanted = latest if version is None else whole("version", version)
        else:
            kind, latest = "checkpoint", facts["checkpoint"]
            wanted = whole("checkpoint", checkpoint)
        if wanted > latest or not (row := find_checkpoint(db, f"{kind} = ?", wanted)):
            raise ValueError(f"there is no such earlier model {kind}; see the status")
    model = Model.load(row, engine.learner.given)
    model.inherited = model.learned()
    return engine.learner.replace(model, f"rolled back to {kind} {wanted}", erasures=erasures)
