"""Whether a repetition gave what the original did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from modelassay.analysis.comparison import aligned
from modelassay.protocols import Scored
from modelassay.registry import METRICS
from modelassay.store.records import MetricResult, Prediction

Verdict = Literal["identical", "equivalent", "different"]

# Floating point must not turn a difference of exactly the tolerance into more.
_SLACK = 1e-12


@dataclass(frozen=True)
class Agreement:
    metric: str
    original: float
    value: float
    agrees: bool


def rescored(metrics: Iterable[str], predictions: Sequence[Prediction]) -> dict[str, MetricResult]:
    """By this release's definitions, which may not be those that the run was scored by."""
    scored = [Scored(each.label, each.ranked) for each in predictions]
    return {
        name: MetricResult(name, METRICS[name].version, **vars(METRICS[name].estimate(scored, 0.95)))
        for name in metrics
    }


def judge_repetition(
    metrics: Sequence[str], original: Sequence[Prediction], repeated: Sequence[Prediction], tolerance: float
) -> tuple[Verdict, list[Agreement]]:
    before, after = rescored(metrics, original), rescored(metrics, repeated)
    values = {name: (before[name].value, after[name].value) for name in metrics}
    agreements = [
        Agreement(name, old, new, abs(new - old) <= tolerance + _SLACK) for name, (old, new) in values.items()
    ]
    # The answers too: a bundle could pair true hashes with answers of its own.
    if all(
        (old.output_sha256, list(old.ranked)) == (new.output_sha256, list(new.ranked))
        for old, new in aligned(original, repeated)
    ):
        return "identical", agreements
    return "equivalent" if all(each.agrees for each in agreements) else "different", agreements
