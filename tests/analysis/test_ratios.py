from collections import Counter

import numpy as np
import pytest

from modelassay.analysis.comparing.ratios import judge


def verdicts(true_ratio, luck, trials):
    """Each process has its own luck, and the machine drifts by a third between blocks."""
    random, found = np.random.default_rng(0), Counter()
    for _ in range(trials):
        drift = random.uniform(1, 1.33, (8, 4, 1, 1))
        latencies = drift * random.lognormal(0, luck, (8, 1, 2, 1)) * random.lognormal(0, 0.03, (8, 4, 2, 2))
        found[judge((latencies * [[1], [true_ratio]]).tolist()).verdict] += 1
    return found


def test_the_luck_of_processes_is_called_a_difference_once_in_a_hundred():
    found = verdicts(1, luck=0.05, trials=1500)
    assert 5 <= found["slower"] + found["faster"] <= 25


@pytest.mark.parametrize(("ratio", "verdict"), [(1, "same"), (1.1, "slower"), (0.9, "faster")])
def test_drift_hides_no_verdict(ratio, verdict):
    assert verdicts(ratio, luck=0.01, trials=100)[verdict] >= 95


def test_a_wide_interval_is_not_sameness():
    found = judge([[([100], [each])] for each in (80, 100, 125)])
    assert (found.verdict, found.ratio) == ("inconclusive", pytest.approx(1))
    # Student's t at 99% with two degrees of freedom is 9.925.
    assert found.high == pytest.approx(1.25 ** (9.925 / 3**0.5), rel=1e-3)
