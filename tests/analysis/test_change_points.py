import math
import random

from hypothesis import given
from hypothesis import strategies as st

from modelassay.analysis.change_points import change_points, latest_shift


def noisy(levels, seed, noise=0.02):
    draw = random.Random(seed)
    return [level * math.exp(draw.gauss(0, noise)) for level in levels]


@given(st.integers(3, 40), st.integers(3, 40), st.floats(1.05, 100), st.floats(1e-3, 1e9))
def test_a_clean_step_is_found_where_it_is_in_any_unit(before, after, ratio, unit):
    values = [unit] * before + [unit * ratio] * after
    assert change_points(values) == [before]
    assert vars(latest_shift(values)) == {"before": unit, "after": unit * ratio, "position": before}


def test_noise_alone_seldom_gives_a_shift_that_matters():
    shifts = [latest_shift(noisy([10] * 30, seed)) for seed in range(300)]
    assert sum(bool(each and each.after >= 1.05 * each.before) for each in shifts) <= 6


def test_a_drift_of_half_a_percent_a_night_is_found():
    shifts = [latest_shift(noisy([10 * 1.005**night for night in range(30)], seed)) for seed in range(100)]
    assert sum(bool(each and each.after >= 1.05 * each.before) for each in shifts) >= 95


def test_one_odd_night_sets_no_level():
    for odd in ([5, *[10] * 20], [*[10] * 10, 30, *[10] * 10]):
        shift = latest_shift(odd)
        assert (shift.before, shift.after) == (10, 10)
