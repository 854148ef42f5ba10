"""The environment's side of a compiled run, where an action is a list."""

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import compiled, state
from cbgym.problems.clicks import click, is_new, read_slot

for _formula in (is_new, read_slot, click):
    compiled(_formula)


@state
class ClickSource:
    """Pays for lists from a block's tables. The last two have a column for each slot."""

    means: Floats
    coins: Floats
    examination: Floats
    stops: bool
    lists: Ints
    rewards: Floats

    def pay(self, row: int) -> None:
        """Fill a row of `rewards` for that row of `lists`."""
        means, arms, coins = self.means[row], self.lists[row], self.coins[row]
        click(means, arms, coins, self.examination, self.stops, self.rewards[row])

    def pay_slot(self, row: int, slot: int, arm: int, reached: bool) -> tuple[bool, bool]:
        """Show an arm in a slot with no position bias. Was it clicked, and does the user go on?"""
        clicked, goes_on, reward = read_slot(
            reached, self.means[row, arm], self.coins[row, slot], self.stops
        )
        self.lists[row, slot], self.rewards[row, slot] = arm, reward
        return clicked, goes_on
