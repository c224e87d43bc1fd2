"""Intervals, percentiles and paired tests."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

from modelassay.protocols import Estimate


def wilson(proportion: float, samples: float, confidence: float) -> Estimate:
    """Wilson's score interval, which keeps its coverage near 0 and 1 and on few samples."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    weight = z * z / samples
    centre = (proportion + weight / 2) / (1 + weight)
    radius = z * math.sqrt((proportion * (1 - proportion) + weight / 4) / samples) / (1 + weight)
    return Estimate(
        proportion, min(proportion, max(0.0, centre - radius)), max(proportion, min(1.0, centre + radius))
    )


def geometric_interval(values: Sequence[float], confidence: float) -> Estimate | None:
    """Student's interval on the logarithms, which suits times and ratios. One value gives none."""
    if len(values) < 2:
        return None
    from scipy.special import stdtrit

    logs = [math.log(value) for value in values]
    mean, count = fmean(logs), len(logs)
    error = math.sqrt(sum((each - mean) ** 2 for each in logs) / (count - 1) / count)
    radius = stdtrit(count - 1, (1 + confidence) / 2) * error
    return Estimate(*(math.exp(mean + shift) for shift in (0, -radius, radius)))


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so that it is always a value that was observed."""
    return sorted(values)[max(0, -(-percent * len(values) // 100) - 1)]


def mcnemar(gains: int, losses: int) -> float:
    """The exact two-sided p-value, from the samples that only one of two runs got right."""
    flips = gains + losses
    log_all = math.lgamma(flips + 1) - flips * math.log(2)
    tail = sum(
        math.exp(log_all - math.lgamma(k + 1) - math.lgamma(flips - k + 1))
        for k in range(min(gains, losses) + 1)
    )
    return min(1.0, 2 * tail)
