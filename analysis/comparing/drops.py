"""Bounds on how far a metric falls from one run to another on the same samples."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.analysis.comparing.comparison import SIGNIFICANCE, Pairs, both_tallied, changes, is_by_flips
from modelassay.analysis.estimates import Worsening
from modelassay.analysis.statistics import mcnemar
from modelassay.protocols import Estimate
from modelassay.store.records import Run

# Of each bound alone.
CONFIDENCE = 0.95
_RANKS = ("accuracy", "top1", "top5")
_DRAWS, _DRAWS_AT_ONCE = 4000, 250

# The drop and its bounds, had there been so many times the samples, at the same rates.
Drop = Callable[[float], Estimate]
# A label, and the answers of the baseline and the candidate.
Cells = Counter[tuple[str, str, str]]


def drop_of(run: Run, metric: str, pairs: Pairs, confidence: float = CONFIDENCE) -> Drop:
    """Where lower is better, a rise counts as the drop."""
    if is_by_flips(pairs) and metric in _RANKS:
        lost, gained = flip_counts(run, metric, pairs)
        return lambda times: share_drop(lost * times, gained * times, len(pairs) * times, confidence)
    if is_by_flips(pairs) and metric == "macro_f1":
        cells = Counter((old.label, old.ranked[0], new.ranked[0]) for old, new in pairs)
        return lambda times: macro_f1_drop(cells, times, confidence)
    return partial(Worsening.between(*both_tallied(run, metric, pairs)).bounds, confidence)


def flip_counts(run: Run, metric: str, pairs: Pairs) -> tuple[int, int]:
    """The samples on which the baseline did better, and those on which the candidate did."""
    counts = Counter(changes(*both_tallied(run, metric, pairs)))
    return counts["lost"], counts["gained"]


def is_shown_worse(run: Run, metric: str, pairs: Pairs) -> bool:
    """Whether these samples show the second of each pair to be worse, in a two-sided test."""
    if is_by_flips(pairs) and metric in _RANKS:
        lost, gained = flip_counts(run, metric, pairs)
        return lost > gained and mcnemar(gained, lost) < SIGNIFICANCE
    if is_by_flips(pairs) and metric == "macro_f1":
        return drop_of(run, metric, pairs, 1 - SIGNIFICANCE / 2)(1).low > 0
    found = Worsening.between(*both_tallied(run, metric, pairs))
    return found.value > 0 and found.p_value < SIGNIFICANCE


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
    from scipy.sparse import csr_array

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
    drops = [
        _f1_drops(table, generator.gamma(shapes, size=(len(table), _DRAWS_AT_ONCE)))
        for _ in range(_DRAWS // _DRAWS_AT_ONCE)
    ]
    return float(np.quantile(drops, confidence))
