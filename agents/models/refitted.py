"""Any scikit-learn estimator as a reward model, refitted whenever its data have grown enough."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import state

from .arm_means import ArmMeans, arm_means
from .features import Features
from .model import UncertainModel

_MIN_OF_A_CLASS = 5  # one for each fold of scikit-learn's default cross-validation
_FEW_ROWS = 100  # below this many rows, an estimator's ValueError is taken to mean "too few"


class Fit:
    """One estimator with its rows: the features, the reward and the weight of each round.

    A fit depends only on the seed and the rows, so saving those resumes it exactly.
    """

    def __init__(self, template: Any, seed: int, first: int, growth: float) -> None:
        self.template, self.seed, self.first, self.growth = template, seed, first, growth
        self.rows: list[Floats] = []
        self.tried = 0  # the number of rows at the last fit
        self.estimator: Any = None

    def add(self, features: Floats, reward: float, weight: float) -> None:
        row = np.append(features, (reward, weight))
        if len(self.rows) + 1 >= max(self.first, self.tried * self.growth):
            self.refit([*self.rows, row])
        self.rows.append(row)

    def refit(self, rows: list[Floats]) -> None:
        rng, table = np.random.default_rng(self.seed), np.array(rows)
        estimator, weighing = _seeded_clone(self.template, self.seed), {}
        if (weights := table[:, -1]).min() < weights.max():
            if has_fit_parameter(estimator, "sample_weight"):
                weighing = {"sample_weight": weights / weights.mean()}
            else:
                table = rng.choice(table, len(table), p=weights / weights.sum())
        targets, evidence = table[:, -2], len(table)
        if classifies := is_classifier(estimator):  # a reward of 0.3 is a 1 with that probability
            targets = (rng.random(len(table)) < targets).astype(int)
            evidence = np.bincount(targets, minlength=2).min()
        fitted = None
        if not classifies or evidence >= _MIN_OF_A_CLASS:
            try:
                _predict(estimator.fit(table[:, :-2], targets, **weighing), table[:1, :-2])
                fitted = estimator
            except ValueError as error:
                # scikit-learn's error for a bad parameter is a TypeError too.
                if evidence >= _FEW_ROWS or isinstance(error, TypeError):
                    raise
        self.estimator, self.tried = fitted, len(rows)


class Fits(list[Fit]):
    """The fits of one model, or of all the copies of it that are stacked together."""

    def saved(self) -> dict[str, NDArray[Any]]:
        marks = np.array([(fit.seed, fit.tried) for fit in self])
        return {"marks": marks} | {f"rows{i}": np.array(fit.rows) for i, fit in enumerate(self)}

    def restore(self, arrays: dict[str, NDArray[Any]]) -> None:
        for i, fit in enumerate(self):
            (fit.seed, tried), fit.rows = arrays["marks"][i].tolist(), list(arrays[f"rows{i}"])
            if tried:
                fit.refit(fit.rows[:tried])


@state
class Refitted(UncertainModel):
    """Until an arm's estimator has been fitted, its average reward is used."""

    fits: Fits
    owned: Ints  # which of them are this model's: one for each arm, or one that all share
    averages: ArmMeans
    features: Features | None  # ψ(x, a), where all arms share one estimator

    def rows(self, x: Floats) -> Floats:
        if self.features is None:
            return x[None]
        return self.features.of(x)[:, : self.features.scales.shape[1]]

    def predict(self, x: Floats) -> None:
        self.averages.predict(x)
        self.estimates[:], rows = self.averages.estimates, self.rows(x)
        for first, i in enumerate(self.owned):
            if (estimator := self.fits[i].estimator) is not None:
                self.estimates[first : first + len(rows)] = _predict(estimator, rows)

    def estimate(self, x: Floats, arm: int) -> float:
        owner, row = (arm, 0) if self.features is None else (0, arm)
        if (estimator := self.fits[self.owned[owner]].estimator) is None:
            return self.averages.estimate(x, arm)
        return float(_predict(estimator, self.rows(x)[[row]])[0])

    def restart(self) -> None:
        self.averages.restart()
        for i in self.owned:
            self.fits[i].rows, self.fits[i].tried, self.fits[i].estimator = [], 0, None

    def shift_prior(self, amount: float) -> None:
        self.averages.shift_prior(amount)

    def width(self, arm: int) -> float:
        """An estimator does not say how unsure it is, so this is the width of an average."""
        return self.averages.width(arm)

    def learn(self, x: Floats, arm: int, reward: float, weight: float) -> None:
        owner, row = (arm, 0) if self.features is None else (0, arm)
        self.fits[self.owned[owner]].add(self.rows(x)[row], reward, weight)
        self.averages.learn(x, arm, reward, weight)

    def is_valid(self) -> bool:
        return bool(np.isin(self.owned, range(len(self.fits))).all())

    def separate(self, rng: Generator) -> None:
        """Give each of these stacked copies fits of its own."""
        like, more = self.fits[0], self.owned.size - len(self.fits)
        seeds = rng.integers(2**31, size=more).tolist()
        self.fits.extend(Fit(like.template, seed, like.first, like.growth) for seed in seeds)
        self.owned.flat[:] = np.arange(self.owned.size)


def refitted(
    estimator: Any,
    n_arms: int,
    features: Features | None,
    first_fit: int,
    growth: float,
    rng: Generator,
) -> Refitted:
    """A clone of the estimator for each arm, or one for all arms if they have `features`."""
    template = clone(estimator)
    needed = "predict_proba" if is_classifier(template) else "predict"
    if not hasattr(template, needed):
        raise ValueError(f"model needs a {needed} method, which {estimator!r} lacks")
    seeds = rng.integers(2**31, size=n_arms if features is None else 1).tolist()
    fits = Fits(Fit(template, seed, first_fit, growth) for seed in seeds)
    return Refitted(np.zeros(n_arms), fits, np.arange(len(fits)), arm_means(n_arms), features)


def _predict(estimator: Any, rows: Floats) -> Floats:
    classifies = is_classifier(estimator)
    raw = estimator.predict_proba(rows)[:, 1] if classifies else estimator.predict(rows)
    if not np.isfinite(raw).all():
        raise ValueError(f"model={estimator!r} predicted {raw}, and must predict finite rewards")
    return np.ravel(raw)


def _seeded_clone(template: Any, seed: int) -> Any:
    """A clone in which every `random_state` that was left open follows the agent's seed."""
    estimator = clone(template)
    for part in (estimator, *estimator.get_params().values()):
        if getattr(part, "random_state", 0) is None:
            part.random_state = seed
    return estimator
