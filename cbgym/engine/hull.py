"""The corners of the convex hull of a growing path.

A convex function of the path's points, such as the evidence for a change at that point, is highest
at a corner. A random walk of n steps has only about 2·ln n corners.
"""

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.state import state

_MAX_CORNERS = 48  # corners on each side; past it, the oldest after the origin is dropped


@state
class Hulls:
    """For each of several paths from the origin, the lower side (0) and the upper side (1)."""

    corners: Floats  # (paths, 2, _MAX_CORNERS, 2): x and y, from the origin to the latest point
    sizes: Ints

    def add(self, path: int, x: float, y: float) -> None:
        """Extend a path to a point on the right of all its others."""
        for side in range(2):
            corners, size, sign = self.corners[path, side], self.sizes[path, side], 1 - 2 * side
            while size > 1:
                x0, y0 = corners[size - 2, 0], corners[size - 2, 1]
                turn = (corners[size - 1, 0] - x0) * (y - y0) - (corners[size - 1, 1] - y0) * (
                    x - x0
                )
                if sign * turn > 0:
                    break
                size -= 1
            if size == _MAX_CORNERS:
                size -= 1
                for i in range(1, size):
                    corners[i, 0], corners[i, 1] = corners[i + 1, 0], corners[i + 1, 1]
            corners[size, 0], corners[size, 1], self.sizes[path, side] = x, y, size + 1

    def clear(self, path: int) -> None:
        self.sizes[path, 0] = self.sizes[path, 1] = 1

    def is_valid(self) -> bool:
        return bool(self.sizes.max() <= _MAX_CORNERS)


def hulls(paths: int) -> Hulls:
    return Hulls(np.zeros((paths, 2, _MAX_CORNERS, 2)), np.ones((paths, 2), np.int64))
