"""A gate's conditions. One passes only where its bound shows that it holds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from modelassay.analysis.comparing.comparison import Pairs, changes
from modelassay.analysis.comparing.drops import CONFIDENCE, Drop
from modelassay.analysis.comparing.ratios import Ratio
from modelassay.analysis.reporting.units import rounded_up
from modelassay.analysis.trivial import why_trivial
from modelassay.protocols import Estimate, Json
from modelassay.runner.timing.rate_search import backlog, least_requests
from modelassay.spec.plan import Selection
from modelassay.tasks.common.views import View

Verdict = Literal["pass", "fail", "inconclusive"]
MOST_SAMPLES = 10_000_000
# As in the sweep for the highest rate.
_MAY_MISS_BOUNDS = 0.1
# A long try of that sweep in each of three processes.
LEAST_ARRIVALS = 3 * least_requests(1 - _MAY_MISS_BOUNDS)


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


@dataclass(frozen=True)
class LoadCheck:
    """Of the candidate's requests at one load: those that failed, or that failed or missed a bound."""

    verdict: Verdict
    load: str
    # None where only failures count.
    bounds_ms: Mapping[str, float] | None
    max_share: float
    missed: int
    requests: int
    low: float
    high: float


Check = TypeVar("Check", DropCheck, SpeedCheck, LoadCheck)


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "fail" if "fail" in found else "pass" if found == {"pass"} else "inconclusive"


def judge_drop(drop: Estimate, margin: float) -> Verdict:
    return "pass" if drop.high <= margin else "fail" if drop.low > margin else "inconclusive"


def samples_needed(drop: Drop, margin: float) -> int | None:
    """How many different ones would give a verdict at these rates."""
    samples = len(drop.old.clusters.distinct)

    def settles(count: float) -> bool:
        return judge_drop(drop.bounds(times=count / samples), margin) != "inconclusive"

    few, enough = float(samples), float(MOST_SAMPLES)
    if not settles(enough):
        return None
    while enough > few * 1.005:
        middle = math.sqrt(few * enough)
        few, enough = (few, middle) if settles(middle) else (middle, enough)
    return rounded_up(enough)


def check_drop(drop: Drop, margin: float) -> DropCheck:
    found, moves = drop.bounds(), changes(drop.of_share or drop)
    verdict = judge_drop(found, margin)
    return DropCheck(
        metric=drop.old.name,
        verdict=verdict,
        max_drop=margin,
        baseline=drop.old.value,
        candidate=drop.new.value,
        drop=found.value,
        low=found.low,
        high=found.high,
        losses=moves.count("lost"),
        gains=moves.count("gained"),
        samples_needed=samples_needed(drop, margin) if verdict == "inconclusive" else None,
    )


def obstacles_to_a_pass(
    view: View, metrics: Mapping[str, Drop], checks: Sequence[DropCheck], pairs: Pairs, selection: Selection
) -> Iterator[str]:
    """What leaves a gate's bounds with nothing to say of the candidate."""
    for role, side, predictions in zip(
        ("baseline", "candidate"), ("old", "new"), zip(*pairs, strict=True), strict=True
    ):
        estimates = {name: getattr(drop, side) for name, drop in metrics.items()}
        if reasons := why_trivial(view, estimates, [each.metric for each in checks], predictions):
            yield (
                f"The gate can't pass on this {role}: {' '.join(reasons)} "
                "Check its labels and its pre-processing."
            )
    for each in checks:
        if each.baseline <= each.max_drop and metrics[each.metric].old.metric.scale == "share":
            yield (
                f"The gate can't pass: the baseline's {each.metric} is itself within the margin, so no "
                "candidate could fail. Check the labels, or give a smaller margin."
            )
    if checks and selection == "first":
        yield (
            f"The gate can't pass: the first {len(pairs)} samples are not a random sample. "
            f"Replace --limit with --sample {len(pairs)}."
        )


def without_pass(check: Check) -> Check:
    """For a condition whose bounds hold, and say nothing of the models."""
    return replace(check, verdict="inconclusive") if check.verdict == "pass" else check


def check_speed(ratio: Ratio, least: float, scope: str, rounds: int, *, is_sound: bool) -> SpeedCheck:
    low, high = 1 / ratio.high, 1 / ratio.low
    verdict: Verdict = "pass" if low >= least else "fail" if high < least else "inconclusive"
    return SpeedCheck(
        verdict if is_sound else "inconclusive", least, 1 / ratio.ratio, low, high, scope, rounds
    )


def _check_share(
    load: str,
    bounds_ms: Mapping[str, float] | None,
    most: float,
    missed: int,
    requests: int,
    independent: float,
) -> LoadCheck:
    """With Clopper and Pearson's bounds, on as many independent requests as would tell the same."""
    # Imported on use: it takes most of a second.
    from scipy.special import betaincinv

    bad, good = (count * independent / requests for count in (missed, requests - missed))
    low = float(betaincinv(bad, good + 1, 1 - CONFIDENCE)) if bad else 0.0
    high = float(betaincinv(bad + 1, good, CONFIDENCE)) if good else 1.0
    verdict = judge_drop(Estimate(missed / requests, low, high), most)
    return LoadCheck(verdict, load, bounds_ms, most, missed, requests, low, high)


def _shows_its_queue(serving: Json) -> bool:
    """Few random arrivals may hold no burst, and a queue that grows would pass any bound in the end."""
    rate, timed = serving["rate"], serving["timed"]
    return not rate or (timed >= LEAST_ARRIVALS and backlog(rate, serving["requests_per_s"], timed) <= 1)


def check_loads(
    loads: Mapping[str, Json], max_errors: float | None, *, has_bounds: bool
) -> Iterator[LoadCheck]:
    for name, serving in loads.items():
        if has_bounds:
            timed, bounds_ms = serving["timed"], serving["bounds_ms"]
            missed = round((1 - serving["within_bounds"]) * timed)
            check = _check_share(name, bounds_ms, _MAY_MISS_BOUNDS, missed, timed, serving["independent"])
            yield check if _shows_its_queue(serving) else without_pass(check)
        if max_errors is not None:
            requests = serving["requests"]
            yield _check_share(name, None, max_errors, serving["errors"], requests, requests)
