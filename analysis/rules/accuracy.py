"""Accuracy against the baseline: a tolerance, and the paired test of `compare`."""

import math
from collections.abc import Sequence
from itertools import pairwise

from modelassay.analysis.comparison import Pairing
from modelassay.analysis.rules.judgement import Judgement
from modelassay.store.records import MetricResult, Run
from modelassay.store.sweep_records import Check

_RECENT_NIGHTS = 10
_ROUNDING = 1e-12


def judge_accuracy(
    baseline: Run, run: Run, pairing: Pairing | None, history: Sequence[Check], tolerance: float
) -> Judgement:
    """`pairing` is None where the two scored different samples."""
    pairs = [
        (old, new)
        for name, new in run.metrics.items()
        if (old := baseline.metrics.get(name)) and old.version == new.version
    ]
    if not pairs:
        return Judgement("inconclusive", ["It shares no metric with its baseline; accept it as the new one."])
    dropped = [(old, new) for old, new in pairs if old.value - new.value > tolerance + _ROUNDING]
    if not pairing:
        return _unpaired(dropped)
    flips = f"{len(pairing.lost)} samples lost, {len(pairing.gained)} gained, p = {pairing.p_value:.2g}"
    is_worse = pairing.is_significant and len(pairing.lost) > len(pairing.gained)
    if dropped and (is_worse or not all(_wavers(history, new.name) for _, new in dropped)):
        return Judgement("worse", [f"{_fell(dropped)} ({flips})."])
    if dropped:
        return Judgement(
            "inconclusive",
            [f"{_fell(dropped)}, but it goes up and down, and the paired test shows no drop ({flips})."],
        )
    if is_worse:
        return Judgement("sound", [f"Accuracy fell, within the tolerance ({flips})."])
    if pairing.is_significant:
        return Judgement("sound", [f"Accuracy rose ({flips}); accept this run to hold later ones to it."])
    return Judgement("sound")


def _unpaired(dropped: Sequence[tuple[MetricResult, MetricResult]]) -> Judgement:
    advice = (
        "The samples or labels are not the baseline's, so nothing is paired; accept this run to pair again."
    )
    if beyond := [
        (old, new)
        for old, new in dropped
        if old.value - new.value > math.hypot(old.value - old.low, new.high - new.value)
    ]:
        return Judgement("worse", [f"{_fell(beyond)}, more than other samples would explain.", advice])
    return Judgement("inconclusive", [advice])


def _wavers(history: Sequence[Check], metric: str) -> bool:
    """A figure that has only stood still or fallen has no noise that could explain a drop."""
    values = [
        each.figures[metric] for each in history if each.verdict != "regression" and metric in each.figures
    ]
    return any(new > old for old, new in pairwise(values[-_RECENT_NIGHTS:]))


def _fell(pairs: Sequence[tuple[MetricResult, MetricResult]]) -> str:
    return " and ".join(f"{new.name} fell from {old.value:.2%} to {new.value:.2%}" for old, new in pairs)
