"""The few points that are nearest to another."""

import math

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import compiled, unsigned

BLOCK = 32  # points that are compared at once
NEGLIGIBLE = 1e-12  # a smaller weight could make subnormal numbers, which are slow


@compiled
def nearest(points: Floats, query: Floats, distances: Floats, out: Ints) -> int:
    """Fill `out` with the nearest points, in order. Returns how many there are.

    Args:
        points: A column for each point, in whole blocks. A column of NaN is left out.
        query: Two rows: a point, and the weight of each coordinate in the squared distance.
        distances: Filled with the squared distances.
        out: For the numbers of the columns.
    """
    for k in range(len(distances)):
        distances[k] = 0 * points[0, k]
    for i in range(len(points)):
        row, x, weight = points[i], query[0, i], query[1, i]
        for k in range(len(distances) if weight > NEGLIGIBLE else 0):
            distances[k] += weight * (row[k] - x) * (row[k] - x)
    count, worst = 0, math.inf
    for first in range(0, len(distances), BLOCK):
        has_nearer = False
        for k in range(BLOCK):
            has_nearer |= distances[unsigned(first + k)] < worst
        for k in range(first, first + BLOCK * has_nearer):
            if distances[k] < worst:
                count = min(count + 1, len(out))
                j = count - 1
                while j and distances[out[j - 1]] > distances[k]:
                    out[j] = out[j - 1]
                    j -= 1
                out[j] = k
                worst = distances[out[count - 1]] if count == len(out) else math.inf
    return count
