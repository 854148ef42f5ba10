"""The few points that are nearest to another."""

import math

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.kernels import kernel
from cbgym.engine.state import not_inlined

NEGLIGIBLE = 1e-12  # a smaller weight could make subnormal numbers, which are slow


@kernel
@not_inlined
def nearest(points: Floats, n: int, query: Floats, distances: Floats, out: Ints) -> int:
    """Fill `out` with the nearest of the first n points, in order. Returns how many there are.

    Args:
        points: A column for each point. A column of NaN is left out.
        n: The number of columns in use.
        query: Two rows: a point, and the weight of each coordinate in the squared distance.
        distances: Filled with the squared distances.
        out: For the numbers of the columns.
    """
    for k in range(n):
        distances[k] = 0 * points[0, k]
    for i in range(len(points)):
        row, x, weight = points[i], query[0, i], query[1, i]
        for k in range(n if weight > NEGLIGIBLE else 0):
            distances[k] += weight * (row[k] - x) * (row[k] - x)
    count, worst = 0, math.inf
    for k in range(n):
        if distances[k] < worst:
            count = min(count + 1, len(out))
            j = count - 1
            while j and distances[out[j - 1]] > distances[k]:
                out[j] = out[j - 1]
                j -= 1
            out[j] = k
            if count == len(out):
                worst = distances[out[count - 1]]
    return count
