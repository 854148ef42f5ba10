import pytest
from offline_coverage import SCENARIOS, measure


@pytest.mark.parametrize("title", ["Uniform logger", "ε = 0.05, target disagrees", "1% clicks"])
def test_the_default_interval_covers(title):
    """A small form of the script: true coverage of 95% falls below 89 of 100 one time in 200."""
    found = measure(SCENARIOS[title], logs=100)
    assert min(found["default"], found["IPS"], found["gain"]) >= 0.89
    assert title != "Uniform logger" or found["width"] <= 1.3
