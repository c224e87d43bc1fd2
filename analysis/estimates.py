"""Any metric's interval, and the difference between two runs, by a jackknife that leaves out whole groups."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import Any

from modelassay.analysis.statistics import wilson
from modelassay.errors import InputError
from modelassay.protocols import Estimate, Metric, Scored
from modelassay.store.records import MetricResult

CONFIDENCE = 0.95
# More groups than this are joined at random, which costs the interval 2% of its width.
_MOST_BLOCKS = 60
_FEW_GROUPS = 10


def is_rounding(old: float, new: float) -> bool:
    """Two runtimes differ by this much, often the same way on every sample, which a test would find."""
    return math.isclose(old, new, rel_tol=1e-5, abs_tol=1e-12)


def _student(blocks: int, one_sided: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(1, blocks - 1), one_sided))


def _error(left_out: Sequence[float]) -> float:
    count, mean = len(left_out), fmean(left_out)
    return math.sqrt((count - 1) / count * math.fsum((each - mean) ** 2 for each in left_out))


class Tallied:
    """A metric on some samples."""

    def __init__(self, name: str, metric: Metric, samples: Sequence[Scored]) -> None:
        self.name, self.metric, self.samples = name, metric, samples
        # One group alone says nothing of other groups, so the interval is about more of it.
        self.is_grouped = len({each.group for each in samples}) > 1

    @cached_property
    def tallies(self) -> Sequence[Any]:
        return self.metric.tally(self.samples)

    @cached_property
    def value(self) -> float:
        if not math.isfinite(value := float(self.metric.value(self.tallies))):
            raise InputError(
                f"{self.name} is not defined for these {len(self.samples)} samples: their labels or "
                "answers are all empty or all alike; score more samples, and check the model"
            )
        return value

    @cached_property
    def units(self) -> list[str]:
        """For each sample, what it is independent of the others with."""
        return [
            str(each.group if self.is_grouped else position) for position, each in enumerate(self.samples)
        ]

    @cached_property
    def groups(self) -> int:
        return len(set(self.units))

    def left_out(self, units: Sequence[str]) -> list[float]:
        """The figure without each block of groups in turn."""
        order = sorted(set(units), key=lambda unit: hashlib.sha256(unit.encode(errors="replace")).digest())
        block_of = {unit: rank % _MOST_BLOCKS for rank, unit in enumerate(order)}
        blocks, figures = [block_of[unit] for unit in units], []
        for block in range(min(len(order), _MOST_BLOCKS)):
            rest = [tally for tally, own in zip(self.tallies, blocks, strict=True) if own != block]
            figure = float(self.metric.value(rest)) if rest else math.nan
            figures.append(figure if math.isfinite(figure) else self.value)
        return figures

    @cached_property
    def jackknife(self) -> list[float]:
        return self.left_out(self.units)

    def estimate(self, confidence: float = CONFIDENCE) -> Estimate:
        if self.metric.estimate and not self.is_grouped:
            return self.metric.estimate(self.samples, confidence)
        value, blocks = self.value, len(self.jackknife)
        # mAP is higher on few samples than on many, so the interval also spans a corrected figure.
        corrected = value + (blocks - 1) * (value - fmean(self.jackknife))
        around = [self._around(centre, confidence) for centre in (value, corrected)]
        return Estimate(
            value, min(value, *(low for low, _ in around)), max(value, *(high for _, high in around))
        )

    def _around(self, centre: float, confidence: float) -> tuple[float, float]:
        value, scale, error = self.value, self.metric.scale, _error(self.jackknife)
        level = (1 + confidence) / 2
        quantile = _student(len(self.jackknife), level)
        if scale == "share" or (scale == "rate" and value < 0.5):
            # Korn and Graubard's: Wilson's interval, for as many samples as would give a share this error.
            worth = float(self.groups)
            if error > 1e-12 and 0 < value < 1:
                worth = value * (1 - value) / error**2
                worth = min(worth, len(self.samples)) if self.metric.estimate else worth
                worth *= (NormalDist().inv_cdf(level) / quantile) ** 2
            found = wilson(min(1.0, max(0.0, centre)), worth, confidence)
            return found.low, found.high
        if scale == "correlation":
            if len(self.samples) < 4:
                return -1.0, 1.0
            middle = math.atanh(min(1 - 1e-9, max(-1 + 1e-9, centre)))
            radius = quantile * max(error / max(1e-9, 1 - value**2), 1 / math.sqrt(len(self.samples) - 3))
            return math.tanh(middle - radius), math.tanh(middle + radius)
        if scale != "number" and min(value, centre) > 0:
            spread = math.exp(min(50, quantile * error / value))
            return centre / spread, centre * spread
        low = centre - quantile * error
        return low if scale == "number" else max(0.0, low), centre + quantile * error

    @property
    def has_interval(self) -> bool:
        return len(self.samples) > 1 or self.metric.scale in ("share", "correlation")

    def result(self) -> MetricResult:
        metric, found = self.metric, self.estimate()
        return MetricResult(
            name=self.name,
            version=metric.version,
            **vars(found),
            scale=metric.scale,
            higher_is_better=metric.higher_is_better,
        )

    def notes(self) -> Iterator[str]:
        if self.metric.detail:
            yield self.metric.detail(self.tallies)
        if not self.has_interval:
            yield "One sample gives no interval."
        elif self.is_grouped and self.groups < _FEW_GROUPS:
            yield f"The samples come in only {self.groups} groups, so the intervals are wide."

    def merits(self) -> list[float]:
        """How well each sample did alone: the higher, the better. NaN where there is nothing to judge."""
        if self.metric.scale == "correlation":
            from scipy.stats import rankdata

            labels, answers = (
                rankdata([getattr(each, side) for each in self.samples]) for side in ("label", "answer")
            )
            return [-abs(gap) / len(labels) for gap in (labels - answers).tolist()]
        sign = 1 if self.metric.higher_is_better else -1
        return [sign * float(self.metric.value([tally])) for tally in self.tallies]


@dataclass(frozen=True)
class Worsening:
    """By how much a metric is worse in one run than in another, on the same samples in the same order."""

    value: float
    error: float
    blocks: int
    # What one more sample could move it by. It stands for the changes that haven't been seen yet.
    unseen: float

    @classmethod
    def between(cls, old: Tallied, new: Tallied) -> "Worsening":
        sign = 1 if old.metric.higher_is_better else -1
        gaps = [sign * (a - b) for a, b in zip(old.jackknife, new.left_out(old.units), strict=True)]
        spread = _error(old.jackknife) * math.sqrt(old.groups)
        unit = 1.0 if old.metric.scale in ("share", "correlation") else spread
        value = 0.0 if is_rounding(old.value, new.value) else sign * (old.value - new.value)
        return cls(value, _error(gaps), len(gaps), unit / len(old.samples))

    def bounds(self, confidence: float, times: float = 1) -> Estimate:
        """Each at this confidence alone, had there been so many times the samples."""
        seen = _student(round(self.blocks * times), confidence) * self.error / math.sqrt(times)
        # With no change in n samples, a share of -log(1 - confidence) / n could still have changed.
        radius = seen - math.log(1 - confidence) * self.unseen / times
        return Estimate(self.value, self.value - radius, self.value + radius)

    @property
    def p_value(self) -> float:
        from scipy.special import stdtr

        if self.blocks < 2 or not self.value:
            return 1.0
        # No more than the sign test gives where every block moves the same way.
        least = 2.0 ** (1 - self.blocks)
        return max(least, 2 * float(stdtr(self.blocks - 1, -abs(self.value) / max(self.error, 1e-300))))
