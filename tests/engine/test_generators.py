import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym.engine.binding import Binding
from cbgym.engine.generators import fill_raw, generators


@settings(max_examples=20)
@given(st.lists(st.integers(0, 2**64), min_size=1, max_size=20))
def test_the_numbers_are_numpys(seeds):
    words = [np.random.SeedSequence(seed).generate_state(3, np.uint64) for seed in seeds]
    ours, numpys = generators(np.array(words)), [np.random.SFC64(seed) for seed in seeds]
    raw = np.empty((len(seeds), 5), np.uint64)
    Binding(ours).call(fill_raw, raw)
    assert np.array_equal(raw, [each.random_raw(5) for each in numpys])
    assert list(ours.random(slice(None))) == [np.random.Generator(each).random() for each in numpys]
