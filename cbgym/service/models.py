"""A version of the model: an agent, and how far through the log it has learned."""

import functools
import io
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import orjson
import pyarrow as pa

from cbgym.agent.agent import Agent
from cbgym.agent.storage import write_agent
from cbgym.bandit.bandit import Bandit
from cbgym.bandit.learner import SlotScorer
from cbgym.bandit.offer import Arm, Offer
from cbgym.bandit.storage import load_agent
from cbgym.base.arrays import Floats
from cbgym.features.rows import Rows
from cbgym.logs.database.connection import Connection
from cbgym.logs.database.menus import Menus
from cbgym.logs.database.schema import PAGE, decisions
from cbgym.service.catalogue import offer_of
from cbgym.service.requests import Context

logger = logging.getLogger("cbgym.service")
_ROUND = "number, active, context, arms, chosen, reward, probability, position"


class Model:
    """It changes only by `catch_up`, so it is a function of a checkpoint and the log.

    Attributes:
        agent: What was deployed: a `Bandit`, or an `Agent` on numbered arms.
        bandit: The same, as a `Bandit`.
        start: This version learns from the decisions after this one.
        joined: The last decision that it has been through.
        updates: How many decisions this version has learned from.
        is_interrupted: Whether learning was interrupted, so that the model must be loaded again.
    """

    def __init__(
        self, agent: Bandit | Agent, features: Sequence[str] | None, learning: bool
    ) -> None:
        self.agent, self.features, self.learning = agent, features, learning
        self.bandit = agent if isinstance(agent, Bandit) else Bandit.wrap(agent, features=features)
        self.version = self.start = self.joined = self.updates = 0
        self.inherited: list[list[int]] = []
        self.is_interrupted = self._warned = False
        self._lacking: dict[tuple[str, ...], bool] = {}
        self._is_plain = self.bandit.agent is not None
        columns = self.bandit.columns if self._is_plain else ()
        self._arm_columns = {name for name in columns if name.startswith("arm ") and ": " in name}

    @classmethod
    def load(cls, row: Sequence[Any], given: Mapping[str, Any]) -> Self:
        """The model in a row that `find_checkpoint` gave."""
        version, joined, updates, packed, features, learning, start, inherited = row
        agent = from_bytes(decompress(packed), given, f"model version {version}")
        model = cls(agent, orjson.loads(features), bool(learning))
        model.version, model.joined, model.updates = version, joined, updates
        model.start, model.inherited = start, orjson.loads(inherited)
        model.bandit.warm()
        return model

    def learned(self) -> list[list[int]]:
        """The ranges [after, until] of decisions that it has learned from, in any version."""
        own = [[self.start, self.joined]] if self.learning and self.joined > self.start else []
        return self.inherited + own

    def score_offer(self, context: dict[str, Any], offer: Offer) -> tuple[Floats, Floats]:
        """Each arm's probability and score."""
        return self.bandit.score_offer(self._as_seen(context, offer), offer)

    def slot_scorer(self, context: dict[str, Any], offer: Offer) -> SlotScorer:
        """`score_offer` for any of the offer's rows, until it next learns."""
        return self.bandit.slot_scorer(self._as_seen(context, offer), offer)

    def missing(self, context: dict[str, Any]) -> list[str]:
        """The columns that most of its training rounds had, and that this context lacks."""
        columns = self.bandit.missing(_false_as_zero(context))
        return [column for column in columns if column not in self._arm_columns]

    def lacks_features(self, context: Context) -> bool:
        if not context.is_flat:
            return bool(self.missing(context.features))
        if (lacks := self._lacking.get(names := tuple(context.features))) is None:
            if len(self._lacking) > 100:
                self._lacking.clear()
            lacks = self._lacking[names] = bool(self.missing(context.features))
        return lacks

    def catch_up(self, db: Connection, menus: Menus, joined: int, updates: int = -1) -> None:
        """Learn from the decisions up to `joined`, in order, or until it has made `updates`."""
        rows = decisions(db, _ROUND, self.joined, joined if self.learning else 0)
        # Anyone's agent may fail in the middle of a batch, so it takes one round at a time.
        most = 1 if self._is_plain else PAGE
        while self.updates != updates:
            size = most if updates < 0 else min(most, updates - self.updates)
            if not (page := list(itertools.islice(rows, size))):
                break
            if rounds := [row for row in page if row[1]]:
                self._learn(rounds, menus)
            self.joined, self.is_interrupted = page[-1][0], False
        if self.updates != updates:
            self.joined = max(self.joined, joined)
        self._lacking.clear()

    def _learn(self, rounds: list[Any], menus: Menus) -> None:
        learn = self._one_round(rounds[0], menus) if self._is_plain else self._many(rounds, menus)
        self.is_interrupted = True
        try:
            learn()
            self.updates += len(rounds)
        except Exception as error:  # one round must not stop the join for good
            if len(rounds) > 1 and not isinstance(error, ValueError):
                raise
            if len(rounds) > 1:  # all were refused before anything changed
                for each in rounds:
                    self._learn([each], menus)
            elif not self._warned:
                logger.warning("Version %d skips rounds such as: %s", self.version, error)
                self._warned = True

    def _one_round(self, row: Any, menus: Menus) -> Callable[[], None]:
        """Read a round from the log, and give the call that teaches it to a plain agent."""
        _, _, text, stored, chosen, *outcome = row
        context, arm = orjson.loads(text), Arm.of(*menus.arm(menus.entries(stored)[chosen]))
        context = self._as_seen(context, offer_of(menus.arms(stored) if self._arm_columns else []))
        return functools.partial(self.bandit.update, context, arm, *outcome)

    def _many(self, rounds: list[Any], menus: Menus) -> Callable[[], None]:
        """The same for any number of rounds, and the default learner."""
        _, _, contexts, stored, chosen, *outcomes = zip(*rounds, strict=True)
        rows = {pair: row for row, pair in enumerate(sorted({*zip(stored, chosen, strict=True)}))}
        played = [rows[pair] for pair in zip(stored, chosen, strict=True)]
        entries = functools.lru_cache(1)(menus.entries)
        offer = offer_of([menus.arm(entries(menu)[place]) for menu, place in rows])
        users = Rows.of(map(orjson.loads, contexts))
        return functools.partial(
            self.bandit.learn, users, offer, *map(np.array, (played, *outcomes))
        )

    def _as_seen(self, context: dict[str, Any], offer: Offer) -> dict[str, Any]:
        """An agent on arrays needs a 0 for False, and a log gives it arms' features as context."""
        if not self._is_plain:
            return context
        context = _false_as_zero(context)
        for id, features, _ in offer.arms if self._arm_columns else ():
            context.update((f"arm {id}: {name}", value) for name, value in features)
        return context


def _false_as_zero(features: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _false_as_zero(value) if type(value) is dict else 0 if value is False else value
        for name, value in features.items()
    }


def find_checkpoint(db: Connection, where: str, *values: Any, first: bool = False) -> Any:
    """The latest or the first checkpoint that meets a condition, for `Model.load`; or None."""
    found = db.rows(
        "SELECT version, joined, updates, agent, features, learning, start, inherited "
        "FROM checkpoints JOIN versions USING (version) WHERE checkpoint = "
        f"(SELECT {'min' if first else 'max'}(checkpoint) FROM checkpoints WHERE {where})",
        *values,
    )
    return found[0] if found else None


def compress(saved: bytes) -> bytes:
    return bytes(pa.compress(saved, "zstd", asbytes=True))


def decompress(packed: bytes) -> bytes:
    return bytes(pa.input_stream(pa.py_buffer(packed), compression="zstd").read())


def to_bytes(agent: Bandit | Agent) -> bytes:
    file = io.BytesIO()
    if isinstance(agent, Bandit):
        agent.save(file)
    else:
        write_agent(agent, file)
    return file.getvalue()


def from_bytes(saved: bytes, given: Mapping[str, Any], name: str) -> Any:
    """A saved agent. It is passed `given` only if it cannot be loaded without."""
    file = io.BytesIO(saved)
    try:
        try:
            return load_agent(file)
        except ValueError:
            if not given:
                raise
            file.seek(0)
            return load_agent(file, **given)
    except ValueError as error:
        raise ValueError(str(error).replace(str(file), name)) from None
    except Exception as error:  # an archive, with other contents than `save` wrote
        raise ValueError(f"{name} is not a saved agent, or is damaged: {error!r}") from None
