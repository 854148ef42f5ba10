"""`DecisionService`: decisions now, rewards later, and a model that learns from both."""

import contextlib
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from cbgym.agent.agent import Agent
from cbgym.bandit.bandit import Bandit
from cbgym.bandit.offer import Offer
from cbgym.base.arguments import flag, number, positive, whole
from cbgym.logs.database.location import Location, locate, shown
from cbgym.service.catalogue import change_catalogue, checked_items
from cbgym.service.deployment import check_against_requests, freeze, prepare, roll_back
from cbgym.service.engine import Engine
from cbgym.service.errors import StorageError
from cbgym.service.history import mark_learned, reading
from cbgym.service.joining import Answer, Outcome
from cbgym.service.models import from_bytes, logger, to_bytes
from cbgym.service.operations import forget_in
from cbgym.service.queue import Queue
from cbgym.service.requests import (
    MAX_SLOTS,
    Report,
    Request,
    Slot,
    arm_id,
    checked_arms,
    checked_context,
    checked_id,
    split_arms,
)
from cbgym.service.status import status
from cbgym.service.stores import open_store

Features = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
Arms = Mapping[Any, Features] | Iterable[str | int]


class Decision(NamedTuple):
    """The arm to play, the probability with which it was drawn, and the id to reward."""

    id: str
    arm: Any
    probability: float


class DecisionService:
    """Serves decisions from a SQLite file or PostgreSQL. A call that has returned survives a crash.

    Any number of threads may share it. The first five settings are stored in the database, and
    hold until they are given again.

    Args:
        path: A file, which is made if there is none, or a `postgresql://` URL.
        reward_wait: The seconds that every decision waits before it is learned from; at first 600.
            They pass only while the service runs.
        default_reward: What a decision earns if no reward comes in that time; at first 0.
        explore: The share of probability that is spread evenly over the available arms, whatever
            the agent, so that the log can be evaluated; at first 0.05.
        sum_rewards: Add up a decision's rewards. At first only the earliest counts.
        keep_days: Delete decisions that are older than this. At first `math.inf`.
        checkpoint_every: The most decisions that a restart has to learn from again. By default
            10,000, and up to 500,000 for a large model.
        seed: For drawing arms.
        clock: For a simulation: gives the time in seconds. Each step forward counts towards waits.
        load_with: What `cbgym.load_agent` needs for an agent of your own class, or one that holds
            an estimator or a function.

    >>> with DecisionService("decisions.db") as service:
    ...     decision = service.decide({"plan": "pro"}, ["tea", "coffee"])
    ...     decision.probability, service.reward(decision.id, 1.0)
    (0.5, 'accepted')
    """

    def __init__(
        self,
        path: Location,
        *,
        reward_wait: float | None = None,
        default_reward: float | None = None,
        explore: float | None = None,
        sum_rewards: bool | None = None,
        keep_days: float | None = None,
        checkpoint_every: int | None = None,
        seed: int | None = None,
        clock: Callable[[], float] | None = None,
        load_with: Mapping[str, Any] | None = None,
    ) -> None:
        settings = {}
        if reward_wait is not None:
            settings["reward_wait"] = positive("reward_wait", reward_wait)
        if default_reward is not None:
            settings["default_reward"] = number("default_reward", default_reward)
        if explore is not None:
            settings["explore"] = number("explore", explore, 0, 1)
        if sum_rewards is not None:
            settings["sum_rewards"] = int(flag("sum_rewards", sum_rewards))
        if keep_days is not None:
            settings["keep_days"] = 0 if keep_days == math.inf else positive("keep_days", keep_days)
        every = None if checkpoint_every is None else whole("checkpoint_every", checkpoint_every)
        seed = None if seed is None else whole("seed", seed, low=0)
        self.location = locate(path)
        self.path = shown(self.location) if isinstance(self.location, str) else self.location
        self._store = open_store(self.location, serving=True)
        try:
            self.engine = Engine(self._store, settings, every, seed, clock, dict(load_with or {}))
        except BaseException:
            self._store.close()
            raise
        self._queue, self._stop = Queue(self.engine.batch), threading.Event()
        self._thread = threading.Thread(target=self._work, name="cbgym service", daemon=True)
        self._thread.start()

    def decide(
        self,
        context: Features,
        arms: Arms | None = None,
        *,
        id: str | None = None,
        deferred: bool = False,
    ) -> Decision:
        """Choose an arm, and log the choice.

        Args:
            context: Named features, such as `{"plan": "pro", "age": 31}`.
            arms: The available arms: their ids, or a dict from each id to its features. By
                default, all that are registered. Put first the one that you would have shown.
            id: Your own id for the event. The same request under it gets the same answer again,
                and another request raises `Conflict`.
            deferred: If True, the decision counts only if it is activated within its wait.
        """
        return self._ask(context, [""], arms, id, deferred)[0]

    def rank(
        self,
        context: Features,
        n_slots: int,
        arms: Arms | None = None,
        *,
        id: str | None = None,
        deferred: bool = False,
    ) -> list[Decision]:
        """Choose a different arm for each slot. The other arguments are those of `decide`.

        The decisions share one id. Each probability is given the slots before it.
        """
        if whole("n_slots", n_slots) > MAX_SLOTS:
            raise ValueError(f"n_slots must be at most {MAX_SLOTS}, got {n_slots}")
        return self._ask(context, list(map(str, range(n_slots))), arms, id, deferred)

    def reward(self, id: str, value: float, position: int | None = None) -> Outcome:
        """Report a decision's reward, or that of one slot, from 0, of a ranking.

        Unless `sum_rewards` is set, only the first counts, so it is safe to send one again.

        Returns:
            `"accepted"`; `"repeated"`; `"late"`, if the wait is over; or `"early"`, if there is no
            such decision: it then counts only if that decision is made within two minutes.
        """
        slot = "" if position is None else str(whole("position", position, low=0))
        outcome: Outcome = self._queue.run(Report(checked_id(id), [(slot, value)]))
        return outcome

    def activate(self, id: str) -> Outcome:
        """Report that a deferred decision was shown. The outcomes are those of `reward`."""
        outcome: Outcome = self._queue.run(Report(checked_id(id), None))
        return outcome

    def add_arms(self, arms: Any, *, replace: bool = False) -> None:
        """Register arms, or refresh their features, so that a request need only name them.

        Args:
            arms: Ids, a dict from id to features, or a DataFrame indexed by id.
            replace: Also remove every other registered arm.
        """
        items = checked_items(Offer.of(arms))
        with self._store.writing():
            change_catalogue(self._store, items, None if flag("replace", replace) else ())

    def remove_arms(self, arms: Iterable[str | int]) -> None:
        """Take arms out of the catalogue. Earlier decisions keep them, and are still learned."""
        ids = list(map(arm_id, split_arms(arms)[0]))
        with self._store.writing():
            change_catalogue(self._store, {}, ids)

    def arms(self) -> dict[str | int, dict[str, float]]:
        """The registered arms, with their features as flat names and numbers."""
        with self._store.writing():
            self.engine.refresh_catalogue()
            catalogue = self.engine.catalogue
        return {catalogue.name(str(a.name)): dict(a.features) for a in catalogue.whole.offer.arms}

    def join(self) -> None:
        """Learn at once from each decision whose wait is over, as a thread does by itself."""
        self.engine.learner.join()
        self.engine.learner.follow()
        self.engine.learner.save()

    def agent(self) -> Bandit | Agent:
        """A copy of the agent as it is now. The default `Bandit` has the registered arms."""
        with self._store.locked():
            model = self.engine.learner.current()
            saved, learned = to_bytes(model.agent), model.learned()
        copy: Bandit | Agent = from_bytes(saved, self.engine.learner.given, "the model")
        if isinstance(copy, Bandit) and copy.agent is None:
            copy.add_arms(self.arms())
        with reading(self.location) as db:
            mark_learned(db, copy, learned)
        return copy

    def deploy(
        self,
        agent: Bandit | Agent | str | os.PathLike[str] | bytes,
        *,
        arms: Iterable[str | int] | None = None,
        features: Iterable[str] | None = None,
        frozen: bool = False,
        force: bool = False,
    ) -> int:
        """Serve with a copy of this agent from now on. Returns the new model version.

        Args:
            agent: A `Bandit`, whose arms, if it has any, become the catalogue; an `Agent`; a file
                that the `save` of either wrote; or that file's bytes.
            arms: The id of each of an `Agent`'s arms, if no log gave them; else "0", "1"...
            features: The name of each entry of an `Agent`'s contexts, if no log gave them.
            frozen: If True, it does not learn.
            force: Deploy it even if recent requests lack its features or its arms.
        """
        model, items = prepare(self.engine, agent, arms, features, not flag("frozen", frozen))
        if not flag("force", force):
            check_against_requests(self.engine, model)
        return self.engine.learner.replace(model, f"deployed {type(model.agent).__name__}", items)

    def freeze(self, frozen: bool = True) -> int:
        """Stop learning or, with False, go on. Returns the new model version.

        Decisions are still explored, joined and logged. Those joined meanwhile are never learned.
        """
        return freeze(self.engine, flag("frozen", frozen))

    def rollback(self, version: int | None = None, *, checkpoint: int | None = None) -> int:
        """Serve again with an earlier model. Returns the new model version.

        Args:
            version: A version, as it was when it was replaced; by default the previous one.
            checkpoint: Or one of the automatic checkpoints that `status` lists.
        """
        return roll_back(self.engine, version, checkpoint)

    def forget(
        self,
        where: Mapping[str, Any] | None = None,
        *,
        events: Iterable[str] = (),
        relearn: bool = False,
    ) -> int:
        """Erase decisions, as `cbgym.service.forget` does. Returns their number."""
        count = forget_in(self._store, self.location, where, events, flag("relearn", relearn))
        self.engine.learner.follow()
        return count

    def status(self) -> dict[str, Any]:
        """The settings, counts of decisions and of stray rewards, and the model's versions."""
        return status(self.engine)

    def close(self) -> None:
        """Free the database. Waits that are not over go on at a restart."""
        self._stop.set()
        self._thread.join()
        try:
            with contextlib.suppress(StorageError):  # closed already, or full: nothing is lost
                self.engine.learner.join()
                if self._store.is_learner:
                    self.engine.learner.save("closing")
                self.engine.latency.flush()
                with self._store.writing():
                    self.engine.clock.read(beat=0)
        finally:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(
        self, context: Features, slots: list[str], arms: Arms | None, id: str | None, deferred: bool
    ) -> list[Decision]:
        given = None if arms is None else split_arms(arms)
        offered, shared = None if given is None else checked_arms(*given), checked_context(context)
        own = list(itertools.islice(offered or (), len(slots)))  # the caller's own choices
        request = Request(
            None if id is None else checked_id(id),
            offered,
            [Slot(slot, shared, own[n] if n < len(own) else None) for n, slot in enumerate(slots)],
            flag("deferred", deferred),
        )
        answer: Answer = self._queue.run(request)
        named = self.engine.catalogue.name
        return [
            Decision(row.id, given[0][row.chosen] if given else named(row.arm), row.probability)
            for row in answer.rows
        ]

    def _work(self) -> None:
        failing = False
        while not self._stop.is_set():
            try:
                self._store.wait_turn(self._stop)
                self.engine.tick()
                failing = False
            except Exception as error:
                if not failing:
                    logger.warning("Learning is held up: %s", error)
                failing = True
                self._stop.wait(0.1)
