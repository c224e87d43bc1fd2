import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from modelassay.spec.claim import Claim


def claim(value, tolerance=None):
    return Claim(metric="top1", dataset="d", value=value, tolerance=tolerance)


@pytest.mark.parametrize(
    ("value", "tolerance", "claimed", "allowed"),
    [
        ("80.38%", None, 0.8038, 0.0008538),
        ("80.38 %", None, 0.8038, 0.0008538),
        ("8.038e-1", None, 0.8038, 0.0008538),
        ("94.60%", None, 0.946, 0.000996),
        ("94.6%", None, 0.946, 0.001446),
        ("100%", None, 1, 0.006),
        ("80.38%", "0.5%", 0.8038, 0.005),
        ("80.38%", "0.005", 0.8038, 0.005),
        ("1", "0", 1, 0),
    ],
)
def test_the_printed_digits_set_the_tolerance(value, tolerance, claimed, allowed):
    parsed = claim(value, tolerance)
    assert (parsed.claimed, parsed.allowed_difference) == (claimed, allowed)


@pytest.mark.parametrize(("value", "message"), [("80,38%", "with a decimal point"), ("nan", "not a figure")])
def test_what_is_no_figure_is_refused(value, message):
    with pytest.raises(ValidationError, match=message):
        claim(value)


@pytest.mark.parametrize(
    ("scale", "value", "tolerance", "message"),
    [
        ("share", "80.38", None, "write 80.38% or 0.8038"),
        ("share", "101%", None, "100% is the most"),
        ("share", "-0.5", None, "below 0"),
        ("share", "1", None, "too few digits"),
        ("share", "80.38%", "0.5", "a tolerance of 0.5 is 50 points; write 0.5% or 50%"),
        ("rate", "8.6", None, "write 8.6% or 0.086"),
        ("correlation", "82.03", None, "write 82.03% or 0.8203"),
        ("positive", "21.1%", None, "no percentage"),
        ("number", "1", "-1", "below 0"),
    ],
)
def test_a_doubtful_figure_is_refused(scale, value, tolerance, message):
    assert message in next(claim(value, tolerance).faults(scale))[1]


@pytest.mark.parametrize(
    ("scale", "value"), [("rate", "141%"), ("correlation", "-0.25"), ("positive", "21"), ("number", "-31.5")]
)
def test_each_scale_has_its_own_range(scale, value):
    assert not list(claim(value).faults(scale))


@given(st.integers(0, 10_000))
def test_a_percentage_and_its_fraction_are_one_claim(n):
    percent, fraction = claim(f"{n / 100:.2f}%"), claim(f"{n / 10_000:.4f}")
    assert percent.claimed == fraction.claimed == n / 10_000
    assert percent.allowed_difference == fraction.allowed_difference == pytest.approx(n / 1e7 + 0.00005)
