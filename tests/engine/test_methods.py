import numba
import numpy as np

from cbgym.compiled import compiled


@compiled
def tail(numbers):
    return numbers[1:]


@compiled
def entry(pair, i):
    return pair[i]


def test_a_users_own_numba_function_keeps_the_view_that_it_is_given():
    @numba.njit
    def total():
        view = tail(np.arange(1000.0))
        return np.zeros(1000).sum() + np.zeros(1000).sum() + view.sum()

    assert total() == 499_500


def test_a_constant_stays_a_constant_so_that_it_can_index_a_mixed_tuple():
    assert numba.njit(lambda: entry((3, 0.5), 1))() == 0.5
