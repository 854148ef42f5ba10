"""The evidence for a policy's reward per list, from a log of lists.

Slot j's reward is weighted by the product of π / p over the slots that it depends on, where both
are given the slots before. The slots of one list are not independent, so their terms are added up,
and intervals treat the list as one round.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.offline.columns import Column
from cbgym.offline.evaluator import LEARNING, Evaluator
from cbgym.offline.evidence import Evidence, Sums
from cbgym.offline.list_policies import ListPolicy


class _Slot(NamedTuple):
    """The lists that have this slot, their rows in the log, and an evaluator for those rows."""

    lists: Ints
    rows: Ints
    evaluator: Evaluator


class ListEvaluator(Evaluator):
    """An `Evaluator` for a log of lists."""

    def evidence(self, policy: Any) -> Evidence:
        if self.estimator in LEARNING:
            raise ValueError(
                f"{self.estimator} takes no log of lists; fit the agent to one part of "
                "log.split(), and evaluate it on the other"
            )
        if isinstance(policy, str) and policy == "logger":
            return self._summed([slot.evaluator.evidence(policy) for slot in self._slots])
        ranker = ListPolicy(self.log, policy, self.seed)
        chances, directs, largest = self._own_lists(ranker)
        if self.depends_on == "position":
            weights, ceilings = self._position_weights(chances, largest)
        else:
            weights, ceilings = self._running_weights(ranker, chances[0], largest)
        parts = zip(self._slots, weights, directs, ceilings, strict=True)
        return self._summed([slot.evaluator.weighted(w, d, most) for slot, w, d, most in parts])

    def _own_lists(self, ranker: ListPolicy) -> tuple[list[Floats], list[Floats], Floats]:
        """Let the policy fill one list for each logged one.

        For each slot, given the policy's own slots before it, this gives the probability of the
        logged arm, the predicted reward, and the largest probability of any arm.
        """
        placed = np.zeros(self._shown.shape, np.int64)
        chances, directs, largest = [], [], np.zeros(len(self._slots))
        for j, (lists, rows, evaluator) in enumerate(self._slots):
            chance, direct = np.zeros((2, len(rows)))
            for block in ranker.ask(rows, placed[lists, :j]):
                chance[block.rounds] = block.at(evaluator.log.actions[block.rounds])
                placed[lists[block.rounds], j] = block.draw(ranker.rng)
                largest[j] = max(largest[j], block.table.max())
                if evaluator.needs_model:
                    direct[block.rounds] = evaluator.model.expected(block)
            chances.append(chance)
            directs.append(direct)
        return chances, directs, largest

    def _running_weights(
        self, ranker: ListPolicy, first: Floats, largest: Floats
    ) -> tuple[list[Floats], Floats]:
        """The product of π / p down to each slot (McInerney et al. 2020), or over all slots."""
        running, weights, ceilings = np.ones(self.log.n_lists), [], []
        for j, (lists, rows, evaluator) in enumerate(self._slots):
            chance, most = first if j == 0 else np.zeros(len(rows)), largest[j]
            alive = np.flatnonzero(running[lists] * j)
            for block in ranker.ask(rows[alive], self._shown[lists[alive], :j]):
                chance[alive[block.rounds]] = block.at(evaluator.log.actions[alive[block.rounds]])
                most = max(most, block.table.max())
            running[lists] *= chance / evaluator.log.probabilities
            weights.append(running[lists])
            ceilings.append(max(1, most / evaluator.log.probabilities.min()))
        if self.depends_on == "list":
            weights = [running[slot.lists] for slot in self._slots]
            return weights, np.full(len(weights), np.prod(ceilings))
        return weights, np.cumprod(ceilings)

    def _position_weights(
        self, chances: list[Floats], largest: Floats
    ) -> tuple[list[Floats], Floats]:
        """Weights for rewards that depend only on the arm and its position.

        π / p alone would be biased, since the logger cannot show an arm that it has placed higher.
        So the slots above are weighted to a uniform choice among the other arms, which leaves every
        arm free. Under a uniform logger that is the independent IPS of Li et al. (2018).
        """
        log, shown, weights, ceilings = self.log, self._shown, [], []
        for j, (lists, rows, _) in enumerate(self._slots):
            weight = chances[j] / log.probabilities[rows]
            ceiling = largest[j] / log.probabilities[rows].min()
            for i in range(j):
                offers = log.offers[above := rows - (j - i)]
                taken = sum(offers.rows_of(shown[lists, slot]) >= 0 for slot in [*range(i), j])
                ratio = 1 / (offers.sizes - taken) / log.probabilities[above]
                weight, ceiling = weight * ratio, ceiling * ratio.max()
            weights.append(weight)
            ceilings.append(ceiling)
        return weights, np.array(ceilings)

    def _summed(self, slots: Sequence[Evidence]) -> Evidence:
        """A list as one round: its terms are the sums over its slots, and its weight their mean."""
        n, k, first = self.log.n_lists, len(slots), slots[0]
        counts = first.sums.counts

        def total(name: str) -> Column:
            sums = np.zeros(n)
            for slot, evidence in zip(self._slots, slots, strict=True):
                values = counts.values * (name == "weights")  # a missing slot has weight 1
                values[slot.lists] = getattr(evidence.sums, name).values
                sums += values
            return Column.of(sums)

        weights = total("weights") * (1 / k)
        sums = Sums(counts, total("terms"), total("unbiased"), weights, total("earned"))
        ends = [*first.reward_range, *([0] if slots[-1].n < n else [])]
        errors = [end for slot in slots for end in slot.residual_range or ()]
        return replace(
            first,
            sums=sums,
            reward_range=(k * min(ends), k * max(ends)),
            max_weight=float(np.mean([slot.max_weight for slot in slots])),
            largest_weight=max(slot.largest_weight for slot in slots),
            prediction=sum(slot.prediction * slot.n for slot in slots) / n,
            residual_range=(k * min(errors), k * max(errors)) if errors else None,
            trusts_model=any(slot.trusts_model for slot in slots),
            slots=tuple(slots),
        )

    @functools.cached_property
    def _slots(self) -> list[_Slot]:
        """Each slot has a reward model of its own, so none has seen a list that it predicts."""
        log, model, found = self.log, self.reward_model, []
        lists, slots = log.lists, np.asarray(log.slots)
        options = {name: getattr(self, name) for name in self.__dataclass_fields__}
        is_table = model is not None and not hasattr(model, "fit")
        predictions = self._table_model.predictions if is_table else None
        for j in range(slots.max() + 1):
            rows = np.flatnonzero(slots == j)
            options["log"] = log.as_single_rounds(rows)
            options["reward_model"] = model if predictions is None else predictions[rows]
            evaluator = Evaluator(**options)
            evaluator._range, evaluator._range_is_known = self._range, self._range_is_known
            found.append(_Slot(lists[rows], rows, evaluator))
        return found

    @functools.cached_property
    def _shown(self) -> Ints:
        """The logged arms, with a row for each list."""
        shown = np.zeros((self.log.n_lists, len(self._slots)), np.int64)
        shown[self.log.lists, self.log.slots] = self.log.actions
        return shown
