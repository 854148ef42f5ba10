"""Bandits whose rewards an adversary sets. There is no noise: the means are the rewards."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cbgym.base.arguments import choice, flag, numbers, whole
from cbgym.base.arrays import Floats, Ints
from cbgym.base.seeding import instance_rng
from cbgym.problems.finite import one_hot
from cbgym.problems.problem import Problem, Rounds
from cbgym.problems.stream import Stream


def round_robin(times: Ints, arms: Ints, n_arms: int) -> Floats:
    """The arms take turns to pay 0, while all others pay 1.

    The first K rounds pay about 1/2. Each 0 then lowers an arm's average, so a learner that plays
    the best average or index also takes the arms in turn. Tiny differences in those first rewards
    break its ties in the order of the sequence, so it always plays the arm that pays 0.
    """
    return np.where(times < n_arms, 0.5 - 1e-8 * arms / n_arms, times % n_arms != arms)


def decoy(times: Ints, arms: Ints, n_arms: int) -> Floats:
    """One arm always pays 1/2. The others pay 0 for 10·K rounds, and 1 ever after."""
    return np.where(arms == 0, 0.5, times >= 10 * n_arms)


def phases(times: Ints, arms: Ints, n_arms: int) -> Floats:
    """One arm always leads by 1/4, but all rise and fall together, in ever longer phases."""
    high = np.log(times + 1) // np.log(1.6) % 2
    return np.asarray(0.25 * (arms == 0) + 0.75 * high)


SEQUENCES = {"round-robin": round_robin, "decoy": decoy, "phases": phases}


def _range_of(table: Floats) -> tuple[float, float]:
    return min(0.0, float(table.min())), max(1.0, float(table.max()))


class _Replayed(Problem):
    """A problem that can replay the user's tables. After the last row comes the first again."""

    reward_range: tuple[float, float] = (0.0, 1.0)
    context_range = (0.0, 1.0)
    _rewards: Floats | None = None
    _contexts: Floats | None = None

    def _load(
        self, rewards: ArrayLike | None, n_arms: int | None, contexts: ArrayLike | None = None
    ) -> None:
        self._rewards = numbers("rewards", rewards, ndim=2)
        self.n_arms, self.reward_range = self._rewards.shape[1], _range_of(self._rewards)
        if n_arms not in (None, self.n_arms):
            raise ValueError(f"n_arms is {n_arms}, but rewards has {self.n_arms} columns")
        if contexts is not None:
            self._contexts = numbers("contexts", contexts, ndim=2)
            rows, self.context_dim = self._contexts.shape
            self.context_range = _range_of(self._contexts)
            if rows != len(self._rewards):
                raise ValueError(f"rewards has {len(self._rewards)} rounds, and not {rows}")

    def draw(self, n: int, stream: Stream) -> Rounds:
        if self._rewards is None:
            return self._built_in(n, stream)
        rows = stream.times(n) % len(self._rewards)
        return Rounds(self._rewards[rows], None if self._contexts is None else self._contexts[rows])

    def _built_in(self, n: int, stream: Stream) -> Rounds:
        raise NotImplementedError


class AdversarialBandit(_Replayed):
    """Rewards come from a sequence built to mislead, from your table, or from your adversary.

    Regret is against the best fixed arm. No single sequence defeats every deterministic learner,
    but an `adversary` that runs a copy of the learner does.

    Args:
        rewards: A row for each round and a column for each arm, replayed when it ends.
        sequence: `"round-robin"` (the default) defeats UCB and follow-the-leader: the arm whose
            turn it is pays 0, and the others 1. No arm is better overall, so uniform play does as
            well as EXP3. `"decoy"` defeats greedy play: the best arms start badly. In `"phases"`
            one arm always leads, but all rise and fall together. With 5 arms, EXP3 learns there,
            while UCB does no better than uniform play.
        adversary: A function from the list of arms played so far to this round's rewards, each
            from 0 to 1.
        n_arms: The number of arms; 2 by default.
        full_information: Whether a learner may see all arms' rewards after each round.
        instance_seed: Fixes which arm has which role in a sequence.
    """

    benchmark = "fixed-arm"

    def __init__(
        self,
        rewards: ArrayLike | None = None,
        sequence: str | None = None,
        adversary: Callable[[Sequence[int]], ArrayLike] | None = None,
        n_arms: int | None = None,
        full_information: bool = False,
        instance_seed: int = 0,
    ) -> None:
        if sum(source is not None for source in (rewards, sequence, adversary)) > 1:
            raise ValueError("give only one of rewards, sequence and adversary")
        if adversary is not None and not callable(adversary):
            raise ValueError(f"adversary must be a function of the arms played, got {adversary!r}")
        self.full_information = flag("full_information", full_information)
        self.n_arms = whole("n_arms", 2 if n_arms is None else n_arms)
        self._sequence = SEQUENCES[choice("sequence", sequence or "round-robin", SEQUENCES)]
        self._adversary, self.adaptive = adversary, adversary is not None
        if rewards is not None:
            self._load(rewards, n_arms)
        elif adversary is None:
            self._roles = instance_rng(instance_seed).permutation(self.n_arms)

    def _built_in(self, n: int, stream: Stream) -> Rounds:
        if self._adversary is None:
            return Rounds(self._sequence(stream.times(n)[:, None], self._roles, self.n_arms))
        rewards = numbers("the adversary's rewards", self._adversary(stream.played))
        if len(rewards) != self.n_arms or _range_of(rewards) != (0, 1):
            raise ValueError(
                f"the adversary must give n_arms={self.n_arms} rewards from 0 to 1, got {rewards}"
            )
        return Rounds(rewards)


class AdversarialContextual(_Replayed):
    """Contexts and rewards from your tables, or a misleading sequence for each of a few contexts.

    The built-in contexts are one-hot and come in turn. The arms' roles differ between them.
    With one-hot contexts, regret is against the best fixed arm for each context.

    Args:
        contexts: A row for each round, replayed when it ends.
        rewards: A row for each of those rounds, and a column for each arm.
        sequence: Without tables, one of the sequences of `AdversarialBandit-v0`.
        n_contexts: The number of built-in contexts.
        n_arms: The number of arms; 3 by default.
        full_information: Whether a learner may see all arms' rewards after each round.
        instance_seed: Fixes which arm has which role.
    """

    def __init__(
        self,
        contexts: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        sequence: str = "phases",
        n_contexts: int = 3,
        n_arms: int | None = None,
        full_information: bool = False,
        instance_seed: int = 0,
    ) -> None:
        if (contexts is None) != (rewards is None):
            raise ValueError("give both contexts and rewards, or neither")
        self.full_information = flag("full_information", full_information)
        self.n_arms = whole("n_arms", 3 if n_arms is None else n_arms)
        self.context_dim = whole("n_contexts", n_contexts)
        self._sequence = SEQUENCES[choice("sequence", sequence, SEQUENCES)]
        if rewards is None:
            self._roles = instance_rng(instance_seed).permutation(self.n_arms)
        else:
            self._load(rewards, n_arms, contexts)
        shown = self._contexts
        is_one_hot = shown is None or (np.isin(shown, (0, 1)).all() and (shown.sum(1) == 1).all())
        self.benchmark = "arm-per-context" if is_one_hot else "best-arm"

    def _built_in(self, n: int, stream: Stream) -> Rounds:
        visits, which = np.divmod(stream.times(n)[:, None], self.context_dim)
        rewards = self._sequence(visits, (self._roles + which) % self.n_arms, self.n_arms)
        return Rounds(rewards, one_hot(which, self.context_dim))


class ExpertAdvice(_Replayed):
    """The observation is each expert's distribution over the arms; compete with the best expert.

    By default one arm pays 1 in each round. One expert knows which in 80% of rounds, the others in
    up to 40%, and an expert who does not know guesses.

    Args:
        advice: Your own, shaped (rounds, experts, arms), replayed when it ends.
        rewards: A row for each of those rounds, and a column for each arm.
        n_experts: The number of built-in experts.
        n_arms: The number of arms; 4 by default.
        full_information: Whether a learner may see all arms' rewards after each round.
        instance_seed: Fixes the experts' skills.
    """

    context_kind = "advice"

    def __init__(
        self,
        advice: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        n_experts: int = 8,
        n_arms: int | None = None,
        full_information: bool = False,
        instance_seed: int = 0,
    ) -> None:
        if (advice is None) != (rewards is None):
            raise ValueError("give both advice and rewards, or neither")
        self.full_information = flag("full_information", full_information)
        self.n_arms = whole("n_arms", 4 if n_arms is None else n_arms)
        self.context_dim = whole("n_experts", n_experts) * self.n_arms
        if advice is None:
            rng = instance_rng(instance_seed)
            self._skills = rng.permutation([0.8, *rng.uniform(0, 0.4, n_experts - 1)])
        else:
            table = numbers("advice", advice, ndim=3)
            self._load(rewards, n_arms, table.reshape(len(table), -1))
            sums = table.sum(axis=2)
            if table.shape[2] != self.n_arms or table.min() < 0 or not np.allclose(sums, 1):
                raise ValueError(f"each piece of advice must be {self.n_arms} shares that sum to 1")

    def _built_in(self, n: int, stream: Stream) -> Rounds:
        shape = n, len(self._skills)
        right = stream.rng("right").integers(self.n_arms, size=(n, 1))
        knows = stream.rng("knows").random(shape) < self._skills
        picks = np.where(knows, right, stream.rng("guesses").integers(self.n_arms, size=shape))
        return Rounds(one_hot(right, self.n_arms), one_hot(picks, self.n_arms).reshape(n, -1))
