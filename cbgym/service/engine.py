"""The loop behind a service: commit a batch of calls, and do the background work."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cbgym.base.seeding import generator
from cbgym.logs.database.menus import Menus
from cbgym.logs.database.schema import Row, count_waiting
from cbgym.service.catalogue import Catalogue, Menu
from cbgym.service.checkpoints import DAY
from cbgym.service.clock import Clock
from cbgym.service.draws import Draw, draw
from cbgym.service.errors import StorageError
from cbgym.service.joining import Answer, RewardJoiner, answered, check_same, new_id
from cbgym.service.latency import Latency
from cbgym.service.learner import Learner
from cbgym.service.removal import prune
from cbgym.service.requests import Report, Request
from cbgym.service.stores import Store

DEFAULTS = {
    "reward_wait": 600.0,
    "default_reward": 0.0,
    "explore": 0.05,
    "sum_rewards": 0,
    "keep_days": 0,
}
OVERDUE = 0.25  # if the background thread is this many seconds late, callers do the join
PRUNE_EVERY = 60  # seconds
SHORT_MENU = 100  # bytes: a longer menu is stored once for many decisions, if it comes again
MENU_REACH = 10_000  # the most decisions that follow a stored menu and may refer to it

Drawn = tuple[Menu, list[Draw], bool] | Exception  # the flag: whether it lacks features


class Engine:
    def __init__(
        self,
        store: Store,
        settings: Mapping[str, float],
        checkpoint_every: int | None,
        seed: int | None,
        clock: Callable[[], float] | None,
        given: Mapping[str, Any],
    ) -> None:
        self.store, self.clock, self.menus = store, Clock(store, clock), Menus(store.db)
        self.learner = Learner(store, self.menus, self.clock, checkpoint_every, given)
        self.latency = Latency(store)
        with store.writing():
            store.facts.update(DEFAULTS | dict(store.facts) | dict(settings))
            self.learner.model.bandit.check_reward(store.facts["default_reward"])
            self.catalogue = Catalogue(store, self.menus)
            self.clock.read(resuming=True)
        self._rng = generator(seed, f"service after {store.last} decisions")
        self._seen: dict[bytes, int] = {}  # recent menus, and their numbers if they have one
        self._seen_since, self._pruned = (0, 0, 0), 0.0
        store.elect()

    def batch(self, calls: Sequence[Request | Report]) -> list[Any]:
        """Run calls in one synced commit. Returns each one's `Answer`, `Outcome` or error."""
        store = self.store
        requests = [call for call in calls if isinstance(call, Request)]
        reports = [call for call in calls if isinstance(call, Report)]
        try:
            with store.locked():
                drawn = list(map(self._draw, requests))  # while other servers may write
                with store.writing():
                    if requests and self.refresh_catalogue():
                        drawn = list(map(self._draw, requests))
                    wall, now = self.clock.read()
                    answers, new_ids = self._record(requests, drawn, wall, now)
                    outcomes = []
                    if reports or new_ids:
                        check = self.learner.model.bandit.check_reward
                        outcomes = RewardJoiner(store, wall, now, check).take(reports, new_ids)
                store.failure = None
        except StorageError as error:
            return [StorageError(*error.args) for _ in calls]
        if store.is_learner and now > self.learner.due + OVERDUE:
            self._help_to_join(now)
        if not reports or not requests:
            return answers or outcomes
        first, second = iter(answers), iter(outcomes)
        return [next(first if isinstance(call, Request) else second) for call in calls]

    def tick(self) -> None:
        """One turn of the background thread."""
        store = self.store
        if store.failure:
            store.probe()
            with store.writing():
                self.clock.read(resuming=True)
        with store.writing():
            facts, now = store.facts, None
            is_waiting = count_waiting(facts, store.last) > 0
            if is_waiting or facts["beat"] - facts["stopped"] <= facts["early_until"]:
                now = self.clock.read()[1]
        self.learner.follow()
        with store.locked():
            self.refresh_catalogue()
        if store.is_learner:
            if is_waiting:
                self.learner.join(now)
            self.learner.save()
            self._prune()
        self.latency.flush(older_than=1.0)

    def refresh_catalogue(self) -> bool:
        """Read the catalogue again, if the latest transaction saw a new one."""
        if self.catalogue.version == self.store.facts["catalogue"]:
            return False
        self.catalogue = Catalogue(self.store, self.menus, self.catalogue)
        return True

    def _prune(self) -> None:
        days, wall = self.store.facts["keep_days"], self.clock.wall()
        is_due = days and abs(wall - self._pruned) > min(PRUNE_EVERY, days * DAY / 10)
        if is_due and prune(self.store, self.clock.wall, days, self.learner.model.learning):
            self._pruned = wall

    def _help_to_join(self, now: float) -> None:
        """Do some of the background thread's work, since busy callers can keep it from running."""
        try:
            self.learner.join_slice(now)
        except StorageError:
            return  # the calls are committed, and the next ones will report the cause

    def _draw(self, request: Request) -> Drawn:
        model = self.learner.current()
        try:
            menu = self.catalogue.menu(request.arms)
            draws = draw(model, menu, request.slots, self.store.facts["explore"], self._rng)
            return menu, draws, model.lacks_features(request.slots[0].context)
        except Exception as error:  # a user's agent may raise anything, and it fails one call alone
            return error

    def _record(
        self, requests: list[Request], drawn: list[Drawn], wall: float, now: float
    ) -> tuple[list[Any], list[str]]:
        """Store the new decisions. Returns the answers, and the callers' own ids that are new."""
        store, facts, model = self.store, self.store.facts, self.learner.model
        own = {request.id for request in requests if request.id is not None}
        known = answered(store, self.menus, own) if own else {}
        deadline, default = now + facts["reward_wait"], facts["default_reward"]
        answers: list[Any] = []
        stored: list[tuple[Any, ...]] = []
        new_ids: list[str] = []
        for request, outcome in zip(requests, drawn, strict=True):
            if request.id in known:
                answers.append(self._repeat(request, known[request.id]))
                continue
            if isinstance(outcome, Exception):
                answers.append(outcome)
                continue
            menu, draws, lacks_features = outcome
            id, rows = request.id or new_id(), list[Row]()
            for position, (slot, each) in enumerate(zip(request.slots, draws, strict=True)):
                store.last += 1
                shared = self._share(menu.stored) if len(menu.stored) > SHORT_MENU else None
                head = store.last, wall, deadline, model.updates, each.probability, each.floor
                row = (
                    *(*head, each.scale, default, shared, model.version, each.chosen, position),
                    *(int(not request.deferred), 0, each.baseline, id, slot.id),
                    *(menu.ids[each.chosen], slot.context.text),
                )
                tail = each.excluded, each.ranking, each.shares
                rows.append(Row._make((*row, menu.stored, *tail)))
                stored.append((*row, None, *tail) if shared else rows[-1])
            answers.append(Answer(rows, menu.ids))
            if lacks_features:
                facts["lacking_features"] += 1
            if request.id is not None:
                known[id] = answers[-1]
                new_ids.append(id)
        if stored:
            store.db.insert("decisions", stored)
            self.learner.due = min(self.learner.due, deadline)
        return answers, new_ids

    def _repeat(self, request: Request, answer: Answer) -> Answer | ValueError:
        try:
            check_same(request, answer, self.menus)
        except ValueError as error:
            return error
        return answer

    def _share(self, menu: bytes) -> int | None:
        """The number of a menu that has come before. One that comes only once stays in its row."""
        store, number = self.store, self.store.last
        period = number // MENU_REACH, store.rollbacks, store.facts["menus_removed"]
        if period != self._seen_since or len(self._seen) > 100:
            self._seen, self._seen_since = {}, period
        if (shared := self._seen.get(menu)) is None:
            self._seen[menu] = 0
        elif not shared:
            store.db.insert("menus", [(number, number + MENU_REACH, menu)])
            shared = self._seen[menu] = number
        return shared
