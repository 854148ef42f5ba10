"""Many copies of a new `IndexPolicy`, which play their rounds side by side.

Early in a run all indexes are close, so the lazy arg-max saves little. But the copies share t, and
the processor computes eight of their indexes at once. Each copy plays as it would alone.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.index_policy import Indexes, IndexPolicy, add_reward
from cbgym.agent.reward_source import RewardSource
from cbgym.agent.rewards import AnyRewards, Rewards
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.columns import best_in_columns
from cbgym.engine.formulas import rescaled
from cbgym.engine.generators import Generators, Words, generators
from cbgym.engine.lazy_argmax import ceiling_of
from cbgym.engine.stack import each_array, member, stacked
from cbgym.engine.state import Scratch, compiled, state, unsigned
from cbgym.engine.vectors import vectors

COLUMNS = 32  # copies that play at once. More would not fit in the processor's nearest cache.
_MAX_ARMS = 32  # with more, it pays to skip most indexes


@state
class IndexGroup:
    """The copies are in tables that have a row for each arm, and a column for each copy."""

    models: Totals  # stacked by table. Each array is a table's rows end to end.
    units: Floats  # of the rewards, laid out like `models`
    rewards: Rewards  # stacked by copy
    needs_rewards: bool  # False where `rewards` would change nothing
    formula: Any
    scaled: int
    updates: Ints
    generators: Generators  # stacked by table
    draws: Floats  # each copy's next uniform number, which breaks its next tie
    is_trusted: bool  # that no idle arm's index falls. If one does, the lazy arg-max may differ.
    indexes: Scratch  # stacked by table
    flat_indexes: Scratch  # the same memory
    arms: Scratch
    ties: Scratch

    def choose(self, table: int, t: int) -> bool:
        """Fill `arms`. False if a tried arm's index is NaN or infinite, or if one has fallen."""
        model, units = member(self.models, table), self.units[table]
        indexes, finite, fell = self.flat_indexes[table], True, False
        for at in range(unsigned(len(units))):
            formula = rescaled(self.formula, self.scaled, units[at])
            index = Indexes(model, formula, 0.0).index(at, t)
            indexes[at], fell = index, fell | (ceiling_of(index) < indexes[at])
            finite &= (index < math.inf) | (model.counts[at] == 0)
        draws, rngs = self.draws[table], member(self.generators, table)
        best_in_columns(self.indexes[table], draws, self.arms, self.ties)
        for column in range(unsigned(len(draws))):
            if self.ties[column] > 1:
                draws[column] = rngs.random(column)
        return finite and (self.is_trusted or not fell)

    def play(self, table: int, source: RewardSource) -> bool:
        """Pay and teach a table's copies, each a row of `source`. False if one needs more care."""
        model, first, accepted = member(self.models, table), table * COLUMNS, True
        size = min(COLUMNS, len(source.arms) - first)
        for column in range(size):
            arm = int(self.arms[column])
            reward, is_accepted = source.pay(unsigned(first + column), arm)
            accepted &= is_accepted
            if not self.is_trusted:  # a played arm's index may fall
                self.flat_indexes[table, arm * COLUMNS + column] = -math.inf
            if not self.needs_rewards:
                model.add(unsigned(arm * COLUMNS + column), reward)
        for column in range(size if self.needs_rewards else 0):
            copy, arm = unsigned(first + column), int(self.arms[column])
            rewards, at = member(self.rewards, copy), unsigned(arm * COLUMNS + column)
            if add_reward(model, at, rewards, arm, source.rewards[copy]):
                accepted &= not rewards.restart_if_misled()
                for each in range(column, self.units.shape[1], COLUMNS):
                    self.units[table, each] = rewards.unit()
                    self.flat_indexes[table, each] = -math.inf
        return accepted


def can_group(policy: Any) -> bool:
    """Whether a round changes only one arm's statistics, and the index is quick and not random."""
    return (
        isinstance(policy, IndexPolicy)
        and not policy.model.forgets()
        and len(policy.model.counts) <= _MAX_ARMS
        and not hasattr(policy.formula, "is_above")
        and not any(isinstance(each, np.ndarray | Generator) for each in policy.formula)
    )


def index_group(policy: IndexPolicy, seeds: Words, binary: bool) -> IndexGroup:
    """A copy of the policy for each row of seed words. With `binary`, each reward is 0 or 1."""
    n_tables = -(-len(seeds) // COLUMNS)
    indexes = vectors(n_tables, len(policy.model.counts), COLUMNS)
    indexes.fill(-math.inf)
    models = stacked(each_array(policy.model, lambda array: array.repeat(COLUMNS)), n_tables)
    rngs = generators(np.resize(seeds, (n_tables * COLUMNS, seeds.shape[1])))
    draws = rngs.random(slice(None)).reshape(n_tables, COLUMNS)
    return IndexGroup(
        models=models,
        units=np.full(models.counts.shape, policy.rewards.unit()),
        rewards=stacked(policy.rewards, len(seeds)),
        needs_rewards=not _changes_nothing(policy.rewards, binary),
        formula=policy.formula,
        scaled=policy.scaled,
        updates=np.zeros(1, np.int64),
        generators=Generators(np.stack(np.hsplit(rngs.words, n_tables))),
        draws=draws,
        is_trusted=policy.argmax.is_trusted,
        indexes=indexes,
        flat_indexes=indexes.reshape(n_tables, -1),
        arms=vectors(COLUMNS),
        ties=vectors(COLUMNS),
    )


def _changes_nothing(rewards: Rewards, binary: bool) -> bool:
    """Whether each reward will be taken as it is, and the unit stay 1."""
    if isinstance(rewards, AnyRewards):
        stated = rewards.scale.stated_low, rewards.scale.stated_high
        return not rewards.scale.adaptive or (binary and stated == (0, 1))
    return binary and (rewards.low, rewards.width) == (0, 1)


@compiled
def play_block(
    group: IndexGroup,
    means: Floats,
    scale: Floats,
    noise: Floats,
    binary: bool,
    low: float,
    high: float,
    arms: Ints,
    rewards: Floats,
) -> bool:
    """Play a block whose tables are indexed by round, then by copy. False if that failed."""
    for table in range(len(group.units)):
        for i in range(len(arms)):
            source = RewardSource(
                means[i], scale[i], noise[i], binary, low, high, arms[i], rewards[i]
            )
            if not (group.choose(table, group.updates[0] + i) and group.play(table, source)):
                return False
    group.updates[0] += len(arms)
    return True
