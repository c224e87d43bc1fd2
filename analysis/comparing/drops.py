"""Bounds on how far a metric falls from one run to another on the same samples."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.analysis.estimates import MetricEstimate, PairedDelta
from modelassay.analysis.statistics import design_effect, mcnemar
from modelassay.protocols import Estimate
from modelassay.tasks.common.class_metrics import MACRO_F1

# Of each bound alone.
CONFIDENCE = 0.95
_DRAWS, _DRAWS_AT_ONCE = 4000, 250
# With more kinds of sample than this, a quarter of the draws is taken.
_MANY_CELLS = 1000

# A label, and the answers of the baseline and the candidate.
Cells = Counter[tuple[str, str, str]]


class Drop:
    """By how much the second is worse, on the same samples in the same order. A rise of errors is a drop."""

    def __init__(self, old: MetricEstimate, new: MetricEstimate) -> None:
        self.old, self.new = old, new
        self._is_by_flips = old.is_proportion and new.is_proportion and not old.clusters.is_grouped

    @cached_property
    def of_share(self) -> "Drop | None":
        """Where both figures are shares of the same samples, as recalls are: the drop on those alone."""
        if self.old.outcomes and self.old.outcomes.keys() == self.new.outcomes.keys():
            return Drop(self.old.as_share(), self.new.as_share())
        return None

    def _flips_of(self, old: Sequence[float], new: Sequence[float]) -> tuple[int, int, float]:
        """The samples lost, those gained, and their design effect."""
        sign = 1 if self.old.metric.higher_is_better else -1
        moves = [sign * int(after - before) for before, after in zip(old, new, strict=True)]
        return moves.count(-1), moves.count(1), design_effect(moves, self.old.clusters.of_sample.tolist())

    @cached_property
    def _flips(self) -> tuple[int, int, float]:
        if self._is_by_flips:
            return self._flips_of(self.old.tallies, self.new.tallies)
        return self._flips_of(*([a == b for a, b in side.tallies] for side in (self.old, self.new)))

    @cached_property
    def _delta(self) -> PairedDelta:
        return PairedDelta.between(self.old, self.new)

    @cached_property
    def _cells(self) -> Cells:
        sides = zip(self.old.tallies, self.new.tallies, strict=True)
        return Counter((label, before, after) for (label, before), (_, after) in sides)

    def bounds(self, confidence: float = CONFIDENCE, times: float = 1) -> Estimate:
        """Had there been so many times the samples, at the same rates."""
        if self.of_share:
            return self.of_share.bounds(confidence, times)
        clusters, samples = self.old.clusters, len(self.old.samples)
        if clusters.is_grouped or not (self._is_by_flips or self.old.metric is MACRO_F1):
            return self._delta.bounds(confidence, times)
        lost, gained, effect = self._flips
        # Repeats shrink the counts to those of as many different samples as they are worth.
        times /= max(effect, samples / clusters.effective)
        if self._is_by_flips:
            return share_drop(lost * times, gained * times, samples * times, confidence)
        return macro_f1_drop(self._cells, times, confidence)

    @property
    def p_value(self) -> float:
        """Two-sided, of there being no drop and no rise."""
        if self.of_share:
            return self.of_share.p_value
        return mcnemar(*self._flips) if self._is_by_flips else self._delta.p_value

    @property
    def value(self) -> float:
        return (self.old.value - self.new.value) * (1 if self.old.metric.higher_is_better else -1)


def share_drop(lost: float, gained: float, samples: float, confidence: float = CONFIDENCE) -> Estimate:
    """Tango's score bounds for paired proportions.

    With no continuity correction, a drop of exactly 0.5 points would pass 6.7% of the time on 540 samples.
    """
    z = NormalDist().inv_cdf(confidence)
    return Estimate(
        (lost - gained) / samples, -_upper(gained, lost, samples, z), _upper(lost, gained, samples, z)
    )


def _upper(lost: float, gained: float, samples: float, z: float) -> float:
    def is_excluded(drop: float) -> bool:
        # The likeliest share of gains, given this drop.
        linear = (2 * samples - lost + gained) * drop - lost - gained
        root = math.sqrt(max(0.0, linear**2 + 8 * samples * gained * drop * (1 - drop)))
        variance = samples * ((root - linear) / (2 * samples) + drop * (1 - drop))
        return samples * drop - (lost - gained) - 0.5 > z * math.sqrt(max(0.0, variance))

    admitted, excluded = (lost - gained) / samples, 1.0
    for _ in range(50):
        middle = (admitted + excluded) / 2
        admitted, excluded = (admitted, middle) if is_excluded(middle) else (middle, excluded)
    return excluded


def macro_f1_drop(cells: Cells, times: float = 1, confidence: float = CONFIDENCE) -> Estimate:
    """A seeded Bayesian bootstrap. Each bound adds the one sample that would harm it most.

    That stands for the flips that haven't been seen yet, as in Clopper and Pearson's bound on a proportion.
    """
    names = {name: index for index, name in enumerate(sorted({name for cell in cells for name in cell}))}
    ordered = sorted(cells)
    table = np.array([[names[name] for name in cell] for cell in ordered])
    counts = np.array([cells[cell] for cell in ordered]) * times
    low, high = (_upper_f1(each, counts, confidence) for each in (table[:, [0, 2, 1]], table))
    value = float(_f1_drops(table, counts[:, None])[0])
    return Estimate(value, min(value, -low), max(value, high))


def _class_f1(table: NDArray[Any], side: int, weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each class and each column of weights: its F1, and its labels plus its predictions."""
    from scipy.sparse import csr_array  # Slow to import.

    labels, answers, size = table[:, 0], table[:, side], len(table)

    def by_class(classes: NDArray[Any], counted: NDArray[Any]) -> Any:
        return csr_array((counted, (classes, np.arange(size))), shape=(table.max() + 1, size)) @ weights

    mentions = by_class(labels, np.ones(size)) + by_class(answers, np.ones(size))
    return 2 * by_class(labels, 1.0 * (labels == answers)) / np.where(mentions, mentions, 1), mentions


def _f1_drops(table: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    old, new = (
        f1.sum(axis=0) / (mentions > 0).sum(axis=0)
        for f1, mentions in (_class_f1(table, side, weights) for side in (1, 2))
    )
    return np.asarray(old - new)


def _worst_sample(table: NDArray[Any], counts: NDArray[Any]) -> list[int]:
    """One that the first side gets right, and the second gives to the class that this costs most."""
    (old, old_mentions), (new, new_mentions) = (_class_f1(table, side, counts) for side in (1, 2))
    costs = new / (new_mentions + 1)
    label = int(np.argmax(costs + 2 * (1 - old) / (old_mentions + 2)))
    others = [each for each in np.argsort(-costs, kind="stable") if each != label]
    return [label, label, others[0] if others else len(costs)]


def _upper_f1(table: NDArray[Any], counts: NDArray[Any], confidence: float) -> float:
    table, shapes = np.vstack([table, _worst_sample(table, counts)]), np.append(counts, 1)[:, None]
    generator = np.random.default_rng(0)
    draws = _DRAWS if len(table) <= _MANY_CELLS else _DRAWS // 4
    drops = [
        _f1_drops(table, generator.gamma(shapes, size=(len(table), _DRAWS_AT_ONCE)))
        for _ in range(draws // _DRAWS_AT_ONCE)
    ]
    return float(np.quantile(drops, confidence))
