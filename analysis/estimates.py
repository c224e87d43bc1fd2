"""Any metric's figure and interval, and its difference between two runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from modelassay.analysis.resampling import Array, Clusters, bootstrap, resamplable
from modelassay.analysis.statistics import wilson
from modelassay.errors import InputError
from modelassay.protocols import Estimate, Metric, Scored
from modelassay.store.records import MetricResult

CONFIDENCE = 0.95
_FEW_GROUPS = 10
# A perplexity of a few samples can overflow, and JSON has no infinity.
_HIGHEST_END = 1e300
_NO_ERROR = 1e-12


def is_rounding(old: float, new: float) -> bool:
    """Two runtimes differ by this much, often the same way on every sample, which a test would find."""
    return math.isclose(old, new, rel_tol=1e-5, abs_tol=1e-12)


def _student(clusters: float, one_sided: float) -> float:
    # SciPy takes half a second to import, and a plain share needs none of it.
    from scipy.special import stdtrit

    return float(stdtrit(max(1, clusters - 1), one_sided))


@dataclass(frozen=True)
class _Spread:
    """Of a figure over the resamples."""

    bias: float
    error: float
    skewness: float
    clusters: float

    @classmethod
    def of(cls, figures: Array, clusters: float) -> "_Spread":
        own, resampled = figures[0], figures[1:][np.isfinite(figures[1:])]
        if not resampled.size:
            return cls(0, 0, 0, clusters)
        bias, deviation = float(resampled.mean() - own), float(resampled.std())
        if deviation <= _NO_ERROR * abs(own):
            return cls(0, 0, 0, clusters)
        skewness = float((((resampled - resampled.mean()) / deviation) ** 3).mean())
        # Bessel's correction: resamples vary less than new samples would.
        return cls(
            bias, deviation * math.sqrt(clusters / max(clusters - 1, clusters / 2)), skewness, clusters
        )

    def quantiles(self, confidence: float, expected_skewness: float = 0) -> tuple[float, float]:
        """How many standard errors lie below and above.

        A sample that misses a long tail has both too low a mean and too small an error. So the side of the
        tail gets Cornish and Fisher's term, for the skewness that the interval's shape doesn't have already.
        """
        level = (1 + confidence) / 2
        student, weight = _student(self.clusters, level), (2 * NormalDist().inv_cdf(level) ** 2 + 1) / 6
        below = max(0, min(0, expected_skewness) - self.skewness)
        above = max(0, self.skewness - max(0, expected_skewness))
        return student + weight * below, student + weight * above


class Samples:
    """Scored samples, with the work that their metrics share."""

    def __init__(self, scored: Sequence[Scored]) -> None:
        self.scored = scored
        self._tallies: dict[int, tuple[Metric, Sequence[Any]]] = {}

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.scored)

    def tallies(self, metric: Metric) -> Sequence[Any]:
        # The metric is kept with them, so that no other function gets its id.
        if id(metric.tally) not in self._tallies:
            self._tallies[id(metric.tally)] = metric, metric.tally(self.scored)
        return self._tallies[id(metric.tally)][1]


def tally_all(metrics: Mapping[str, Metric], scored: Sequence[Scored]) -> dict[str, "MetricEstimate"]:
    samples = Samples(scored)
    return {name: MetricEstimate(name, metric, samples) for name, metric in metrics.items()}


class MetricEstimate:
    """A metric on some samples."""

    def __init__(self, name: str, metric: Metric, samples: Sequence[Scored] | Samples) -> None:
        self._shared = samples if isinstance(samples, Samples) else Samples(samples)
        self.name, self.metric, self.samples = name, metric, self._shared.scored
        self._formula = resamplable(metric.value)

    @property
    def clusters(self) -> Clusters:
        return self._shared.clusters

    @property
    def tallies(self) -> Sequence[Any]:
        return self._shared.tallies(self.metric)

    @cached_property
    def value(self) -> float:
        if not math.isfinite(value := float(self.metric.value(self.tallies))):
            raise InputError(
                f"{self.name} is not defined for these {len(self.samples)} samples: their labels or "
                "answers are all empty or all alike; score more samples, and check the model"
            )
        return value

    @property
    def is_defined(self) -> bool:
        """Whether these answers have what the metric reads, and these samples give it a figure."""
        try:
            return math.isfinite(self.value)
        except InputError:
            return False

    @property
    def definition(self) -> str | None:
        return self.metric.definition(self.samples) if self.metric.definition else None

    def essences(self) -> Iterator[object]:
        return map(self._formula.essence, self.samples, self.tallies)

    @property
    def _distinct_tallies(self) -> Sequence[Any]:
        tallies, distinct = self.tallies, self.clusters.distinct
        return tallies[distinct] if isinstance(tallies, np.ndarray) else [tallies[at] for at in distinct]

    @property
    def deciding_samples(self) -> float:
        return min(self.clusters.effective_samples, self._formula.deciding_samples(self._distinct_tallies))

    @cached_property
    def is_proportion(self) -> bool:
        """Whether each sample is right or wrong, and the figure is the share of one kind."""
        return self.metric.value is fmean and all(each in (0, 1) for each in self.tallies)

    @cached_property
    def _figures(self) -> Array:
        return bootstrap(self._formula, self.tallies, self.clusters)

    def resampled(self, clusters: Clusters) -> Array:
        """The figure of these samples, and then of each resample of the given clusters of them."""
        are_own = np.array_equal(clusters.blocks, self.clusters.blocks)
        figures = self._figures if are_own else bootstrap(self._formula, self.tallies, clusters)
        return np.asarray(self._formula.finish(figures))

    @cached_property
    def outcomes(self) -> Mapping[int, bool]:
        return self._formula.outcomes(self.tallies)

    def as_share(self) -> "MetricEstimate":
        """The same figure, of only the samples that have outcomes."""
        share = Metric(1, fmean, lambda _: list(self.outcomes.values()))
        return MetricEstimate(self.name, share, [self.samples[at] for at in self.outcomes])

    def estimate(self, confidence: float = CONFIDENCE) -> Estimate:
        value, clusters = self.value, self.clusters
        if self.is_proportion and not clusters.is_grouped:
            return wilson(value, clusters.effective, confidence)
        if self.outcomes:
            return self.as_share().estimate(confidence)
        if self.metric.scale == "correlation":
            low, high = self._fisher(confidence)
        else:
            spread = _Spread.of(self._figures, clusters.effective)
            is_share = self.is_proportion or self.metric.scale == "share"
            shape = self._wilson if is_share or (self.metric.scale == "rate" and value < 0.5) else self._plain
            with np.errstate(over="ignore"):
                low, high = (float(self._formula.finish(end)) for end in shape(spread, confidence))
        return Estimate(value, min(value, low), max(value, min(high, _HIGHEST_END)))

    def _wilson(self, spread: _Spread, confidence: float) -> tuple[float, float]:
        """Korn and Graubard's: Wilson's interval, for as many samples as would give a share this error."""
        value, clusters = self.value, self.clusters
        blind = self._formula.blind_spot(self._distinct_tallies, value, spread.bias)
        lowest, highest = min(1.0, max(0.0, value - blind.lower)), min(1.0, max(0.0, value + blind.higher))
        most = blind.most_samples
        most = min(most, clusters.effective_samples) if self.is_proportion else most
        if not (spread.error and 0 < value < 1):
            below = above = min(clusters.effective, most)
        else:
            variance, z = value * (1 - value), NormalDist().inv_cdf((1 + confidence) / 2)
            of_a_proportion = (1 - 2 * value) * spread.error / variance if self.metric.scale != "rate" else 0
            below, above = (
                min(most, variance * (z / quantile / spread.error / blind.error_ratio) ** 2)
                for quantile in spread.quantiles(confidence, of_a_proportion)
            )
        return wilson(lowest, below, confidence).low, wilson(highest, above, confidence).high

    def _plain(self, spread: _Spread, confidence: float) -> tuple[float, float]:
        """On the logarithm, for a figure that can't be negative."""
        centre, (below, above) = float(self._figures[0]), spread.quantiles(confidence)
        if self.metric.scale == "number" or centre <= 0:
            return centre - below * spread.error, centre + above * spread.error
        relative = spread.error / centre
        return centre * math.exp(-below * relative), centre * math.exp(min(50, above * relative))

    def _fisher(self, confidence: float) -> tuple[float, float]:
        if (samples := self.clusters.effective_samples) < 4:
            return -1.0, 1.0
        figures = np.arctanh(self._figures.clip(-1 + 1e-9, 1 - 1e-9))
        # A resample of a few points can lie on a line, whose z has no bound.
        spread = _Spread.of(figures.clip(figures[0] - 3, figures[0] + 3), self.clusters.effective)
        error, (below, above) = max(spread.error, 1 / math.sqrt(samples - 3)), spread.quantiles(confidence)
        return math.tanh(figures[0] - below * error), math.tanh(figures[0] + above * error)

    @property
    def has_interval(self) -> bool:
        return self.clusters.count > 1 or self.is_proportion or self.metric.scale in ("share", "correlation")

    def result(self) -> MetricResult:
        metric, found = self.metric, self.estimate()
        return MetricResult(
            name=self.name,
            version=metric.version,
            **vars(found),
            scale=metric.scale,
            higher_is_better=metric.higher_is_better,
            definition=self.definition,
        )

    def notes(self) -> Iterator[str]:
        clusters = self.clusters
        if self.metric.detail and (detail := self.metric.detail(self.tallies)):
            yield detail
        if len(clusters.distinct) < len(self.samples):
            yield (
                f"The {len(self.samples):,} samples have {len(clusters.distinct):,} different inputs. "
                "Repeats count in the figures, and don't narrow the intervals."
            )
        if not self.has_interval:
            yield "One sample gives no interval."
        elif clusters.is_grouped and clusters.count < _FEW_GROUPS:
            yield f"The samples come in only {clusters.count} groups, so the intervals are wide."

    def merits(self) -> list[float]:
        """How well each sample did alone: the higher, the better. NaN where there is nothing to judge."""
        if self.metric.merit:
            return [float(self.metric.merit(each)) for each in self.samples]
        if self.metric.scale == "correlation":
            from scipy.stats import rankdata

            labels, answers = (
                rankdata([getattr(each, side) for each in self.samples]) for side in ("label", "answer")
            )
            return [-abs(gap) / len(labels) for gap in (labels - answers).tolist()]
        sign = 1 if self.metric.higher_is_better else -1
        return [sign * float(self.metric.value([tally])) for tally in self.tallies]


@dataclass(frozen=True)
class PairedDelta:
    """By how much a metric is worse in one run than in another, on the same samples in the same order."""

    value: float
    error: float
    clusters: float
    # How many of them hold an answer that changed.
    changed: int
    # What one more sample could move it by. It stands for the changes that haven't been seen yet.
    unseen: float

    @classmethod
    def between(cls, old: MetricEstimate, new: MetricEstimate) -> "PairedDelta":
        sign, clusters = 1 if old.metric.higher_is_better else -1, old.clusters
        before, after = old.resampled(clusters), new.resampled(clusters)
        unit = 1.0
        if not (old.is_proportion or old.metric.scale in ("share", "correlation")):
            unit = _Spread.of(before, clusters.effective).error * math.sqrt(clusters.effective)
        value = 0.0 if is_rounding(old.value, new.value) else sign * (old.value - new.value)
        sides = zip(clusters.of_sample.tolist(), old.essences(), new.essences(), strict=True)
        changed = {cluster for cluster, a, b in sides if a != b}
        deciding = max(1, min(old.deciding_samples, new.deciding_samples))
        # The error of a rare class's figure is known only from that class's samples.
        count = min(clusters.effective, deciding)
        return cls(value, _Spread.of(before - after, count).error, count, len(changed), unit / deciding)

    def bounds(self, confidence: float, times: float = 1) -> Estimate:
        """Each at this confidence alone, had there been so many times the samples."""
        seen = _student(self.clusters * times, confidence) * self.error / math.sqrt(times)
        # With no change in n samples, a share of -log(1 - confidence) / n could still have changed.
        radius = seen - math.log(1 - confidence) * self.unseen / times
        return Estimate(self.value, self.value - radius, self.value + radius)

    @property
    def p_value(self) -> float:
        from scipy.special import stdtr

        if self.changed < 2 or not self.value:
            return 1.0
        # No less than the sign test gives where every cluster that changed moves the same way.
        least = 2.0 ** (1 - self.changed)
        ratio = abs(self.value) / max(self.error, 1e-300)
        return max(least, 2 * float(stdtr(max(1, self.clusters - 1), -ratio)))
