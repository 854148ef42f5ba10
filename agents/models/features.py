"""Each arm's features: the context itself, or a feature map ψ(context, arm)."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbgym.base.arguments import choice
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import Derived, DerivedInts, state, unsigned
from cbgym.engine.vectors import require_matrices, vectors
from cbgym.problems.feature_maps import KINDS, FeatureMap
from cbgym.spaces import kind_of

MapChoice = str | FeatureMap | Callable[[Floats, int], ArrayLike]
"""`"arm-features"` where the context is one vector per arm, or what `FeatureMap` takes."""
_NAMES = (*KINDS, "arm-features")


@state
class Context:
    """Every arm's features are the context."""

    dim: int

    def of(self, context: Floats) -> Floats:
        return context


@state
class Features:
    """Each feature of each arm is a fixed multiple of one entry of the context, or of 1."""

    rows: Derived  # ψ(context, arm) for each arm
    inputs: Derived  # 1, then the context that `rows` are for
    sources: DerivedInts  # which of the `inputs` each feature uses
    scales: Derived
    intercept: bool  # whether the last feature is a constant 1

    def of(self, context: Floats) -> Floats:
        same = True
        for i in range(len(context)):
            same &= self.inputs[i + 1] == context[i]
            self.inputs[i + 1] = context[i]
        for arm in range(0 if same else self.sources.shape[0]):
            for j in range(self.sources.shape[1]):
                source = unsigned(self.sources[arm, j])
                self.rows[arm, j] = self.scales[arm, j] * self.inputs[source]
        return self.rows


@dataclasses.dataclass(frozen=True)
class Layout:
    """Which features an agent's model uses.

    Attributes:
        feature_map: ψ; None for the context itself.
        shared: Whether all arms share one θ.
    """

    n_arms: int
    context_dim: int
    feature_map: FeatureMap | str | None
    shared: bool

    @property
    def transform(self) -> Callable[[Floats], NDArray[Any]] | None:
        """Compiled code cannot call a ψ that is a Python function, so the agent must apply it."""
        known = self.feature_map
        return known.table if isinstance(known, FeatureMap) and callable(known.kind) else None

    @property
    def n_inputs(self) -> int:
        """The length of a context after `transform`."""
        known = self.feature_map
        is_function = isinstance(known, FeatureMap) and callable(known.kind)
        return self.n_arms * known.dim if is_function else self.context_dim  # type: ignore[union-attr]

    def features(self, intercept: bool) -> Features:
        n_arms, dim, known = self.n_arms, self.context_dim, self.feature_map
        if known is None:
            require_matrices(n_arms, dim)
            return _features(dim, np.tile(np.arange(1, dim + 1), (n_arms, 1)), 1.0, intercept)
        if isinstance(known, str):
            return end_to_end(n_arms, dim // n_arms, intercept)
        require_matrices(1, known.dim)
        if self.transform:
            return end_to_end(n_arms, known.dim, intercept)
        # Each feature of a built-in map is a multiple of one input. A context of ones gives the
        # multiples, and the context 2, 3, ... then shows which input each feature uses.
        scales, named = known.table([np.ones(dim), np.arange(2, dim + 2)])
        ratios = np.divide(named, scales, out=np.ones_like(scales), where=scales != 0)
        return _features(dim, ratios.round().astype(np.int64) - 1, scales, intercept)


def layout_for(
    space: Any,
    n_arms: int,
    context_dim: int,
    feature_map: MapChoice | None = None,
    shared: bool | None = None,
) -> Layout:
    """The layout from the user's settings, and else from what the observation space knows.

    By default, arms share θ over arm features and over any known map except `"blocks"`, which is
    the same as a θ for each arm.
    """
    if kind_of(space) == "hashed":
        raise ValueError("this agent cannot read hashed features; SquareCB can")
    if feature_map is None and kind_of(space) == "arm-features":
        feature_map = "arm-features"
    known = getattr(space, "feature_map", None) if feature_map is None else feature_map
    kind = getattr(known, "kind", known)
    blocks = kind is None or (isinstance(kind, str) and kind == "blocks")
    shared = not blocks if shared is None else shared
    if shared and known is None:
        raise ValueError(
            "shared=True needs to know each arm's features: pass feature_map=, such as "
            '"arm-features" if the context is one vector per arm, or a function (context, arm)'
        )
    if known is None or (not shared and (blocks or feature_map is None)):
        return Layout(n_arms, context_dim, None, False)
    return Layout(n_arms, context_dim, _checked(known, n_arms, context_dim), shared)


def end_to_end(n_arms: int, size: int, intercept: bool) -> Features:
    """The features of a context that is one vector of `size` for each arm."""
    sources = np.arange(1, n_arms * size + 1).reshape(n_arms, size)
    return _features(sources.size, sources, 1.0, intercept)


def _checked(known: MapChoice, n_arms: int, dim: int) -> FeatureMap | str:
    if isinstance(known, str) and choice("feature_map", known, _NAMES) == "arm-features":
        if dim % n_arms:
            raise ValueError(f"a context of {dim} numbers cannot be split among {n_arms} arms")
        return known
    if not isinstance(known, FeatureMap):
        return FeatureMap(known, n_arms, dim)
    if (known.n_arms, known.context_dim) != (n_arms, dim):
        raise ValueError(
            f"feature_map is for {known.n_arms} arms and contexts of {known.context_dim} numbers, "
            f"and the spaces have {n_arms} and {dim}"
        )
    return known


def _features(n_inputs: int, sources: Ints, scales: Floats | float, intercept: bool) -> Features:
    if intercept:
        ones = np.ones((len(sources), 1))
        scales = np.hstack([np.full(sources.shape, scales), ones])
        sources = np.hstack([sources, np.zeros_like(ones, np.int64)])
    inputs = np.append(1.0, np.full(n_inputs, np.nan))  # NaN equals no context
    multiples = np.full(sources.shape, scales)
    return Features(vectors(*sources.shape), inputs, sources, multiples, intercept)
