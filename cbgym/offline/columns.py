"""A column with a value for each round, in a form whose size need not grow with the log.

Intervals use only the means, variances and covariances of a few columns. So a column is kept as its
mean and its deviations from that mean, and the deviations of several columns may be replaced by the
short factor R of their QR decomposition, which has the same dot products.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbgym.base.arrays import Floats


@dataclass(frozen=True)
class Column:
    """Columns of the same rounds can be added, subtracted and scaled.

    >>> first, second = Column.of(np.array([1.0, 2.0])), Column.of(np.array([6.0]))
    >>> (whole,) = joined([first], [second])
    >>> whole.n, whole.mean, round(whole @ whole, 9)
    (3, 3.0, 14.0)
    """

    n: int
    mean: float
    deviations: Floats

    @classmethod
    def of(cls, values: "Floats | Column") -> "Column":
        if isinstance(values, Column):
            return values
        mean = float(values.mean())
        return cls(len(values), mean, values - mean)

    @property
    def values(self) -> Floats:
        """The value in each round. A column that was `joined` no longer has them."""
        return self.mean + self.deviations

    @property
    def standard_error(self) -> float:
        return math.sqrt(self @ self) / self.n

    def __matmul__(self, other: "Column") -> float:
        """The sum of the products of deviations."""
        return float(self.deviations @ other.deviations)

    def __add__(self, other: "Column | float") -> "Column":
        if not isinstance(other, Column):
            return Column(self.n, self.mean + other, self.deviations)
        return Column(self.n, self.mean + other.mean, self.deviations + other.deviations)

    def __sub__(self, other: "Column") -> "Column":
        return Column(self.n, self.mean - other.mean, self.deviations - other.deviations)

    def __mul__(self, factor: float) -> "Column":
        return Column(self.n, self.mean * factor, self.deviations * factor)

    def over(self, weights: "Column") -> "Column":
        """Terms whose mean is Σ self / Σ weights, and which vary as that ratio does."""
        if not weights.mean:
            return self * math.nan
        ratio = self.mean / weights.mean
        return Column(self.n, ratio, (self.deviations - ratio * weights.deviations) / weights.mean)


def joined(first: Sequence[Column], second: Sequence[Column]) -> list[Column]:
    """Each column of `first` followed by its match in `second`, in a few numbers each."""
    n, m = first[0].n, second[0].n
    means = np.array([[column.mean for column in part] for part in (first, second)])
    blocks = [np.transpose([column.deviations for column in part]) for part in (first, second)]
    between = math.sqrt(n * m / (n + m)) * (means[0] - means[1])
    factor = np.asarray(np.linalg.qr(np.vstack([*blocks, between]), mode="r"))
    totals = (n * means[0] + m * means[1]) / (n + m)
    return [
        Column(n + m, float(mean), column) for mean, column in zip(totals, factor.T, strict=True)
    ]
