"""A gate's conditions. One passes only where its bound shows that it holds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from modelassay.analysis.comparing.comparison import Pairs, both_tallied
from modelassay.analysis.comparing.drops import Drop, drop_of, flip_counts
from modelassay.analysis.comparing.ratios import Ratio
from modelassay.protocols import Estimate
from modelassay.store.records import Run

Verdict = Literal["pass", "fail", "inconclusive"]
MOST_SAMPLES = 10_000_000


@dataclass(frozen=True)
class DropCheck:
    metric: str
    verdict: Verdict
    max_drop: float
    baseline: float
    candidate: float
    drop: float
    low: float
    high: float
    losses: int
    gains: int
    # Of an inconclusive one, unless no dataset would be large enough.
    samples_needed: int | None


@dataclass(frozen=True)
class SpeedCheck:
    verdict: Verdict
    min_speedup: float
    speedup: float
    low: float
    high: float
    scope: str
    rounds: int


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "fail" if "fail" in found else "pass" if found == {"pass"} else "inconclusive"


def judge_drop(drop: Estimate, margin: float) -> Verdict:
    return "pass" if drop.high <= margin else "fail" if drop.low > margin else "inconclusive"


def samples_needed(drop: Drop, samples: int, margin: float) -> int | None:
    """How many would give a verdict if the rates stayed as they are, rounded up to two digits."""

    def settles(count: float) -> bool:
        return judge_drop(drop(count / samples), margin) != "inconclusive"

    few, enough = float(samples), float(MOST_SAMPLES)
    if not settles(enough):
        return None
    while enough > few * 1.005:
        middle = math.sqrt(few * enough)
        few, enough = (few, middle) if settles(middle) else (middle, enough)
    step: int = 10 ** max(0, len(str(math.ceil(enough))) - 2)
    return math.ceil(enough / step) * step


def check_drop(baseline: Run, metric: str, margin: float, pairs: Pairs) -> DropCheck:
    drop = drop_of(baseline, metric, pairs)
    found = drop(1)
    verdict = judge_drop(found, margin)
    old, new = (side.value for side in both_tallied(baseline, metric, pairs))
    needed = samples_needed(drop, len(pairs), margin) if verdict == "inconclusive" else None
    return DropCheck(
        metric,
        verdict,
        margin,
        old,
        new,
        found.value,
        found.low,
        found.high,
        *flip_counts(baseline, metric, pairs),
        needed,
    )


def check_speed(ratio: Ratio, least: float, scope: str, rounds: int, *, is_sound: bool) -> SpeedCheck:
    low, high = 1 / ratio.high, 1 / ratio.low
    verdict: Verdict = "pass" if low >= least else "fail" if high < least else "inconclusive"
    return SpeedCheck(
        verdict if is_sound else "inconclusive", least, 1 / ratio.ratio, low, high, scope, rounds
    )
