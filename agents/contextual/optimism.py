"""The highest upper bound, found without the widths of arms that cannot have it."""

from numpy.random import Generator

from cbgym.agent.policy import Greedy
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.pruning import pruned_argmax

from ..models.model import ModelPolicy


class Optimism(ModelPolicy, Greedy):
    """The base of a rule whose `score` is an estimate plus `alpha` times a width. Write both."""

    def alpha(self) -> float:
        raise NotImplementedError

    def scores(self, x: Floats, out: Floats) -> None:
        self.model.predict(x)
        for arm in range(len(out)):
            out[arm] = self.score(arm)

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        self.model.predict(x)
        self.model.bound_widths(out)
        return self.best(self.alpha(), out, mask, rng, out)

    def mark_best(self, x: Floats, mask: Bools, out: Floats) -> None:
        self.model.predict(x)
        self.model.bound_widths(out)
        best = pruned_argmax(self, self.model.estimates, self.alpha(), out, mask, out)
        if best >= 0:  # or else `out` already marks the arms that are tied
            for arm in range(len(out)):
                out[arm] = arm == best
