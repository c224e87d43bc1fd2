"""The times and sizes of a run that its history keeps. More is worse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modelassay.analysis.change_points import Shift, latest_shift
from modelassay.runner.timing.loadgen import SAMPLES_PER_QUERY
from modelassay.store.records import Run, Timing
from modelassay.store.sweep_records import Check


@dataclass(frozen=True)
class Figure:
    name: str
    # Milliseconds a sample, or bytes.
    value: float
    timing: Timing


def _real_timings(run: Run) -> list[Timing]:
    return [each for each in run.timings if not each.emulated]


def speeds(run: Run) -> list[Figure]:
    def figure(timing: Timing) -> Figure:
        name = f"{timing.scenario} {timing.scope}"
        if samples := {"single-stream": 1, "multi-stream": SAMPLES_PER_QUERY}.get(timing.scenario):
            return Figure(f"{name} latency", timing.p50_ms / samples, timing)
        return Figure(f"{name} throughput", 1000 / timing.samples_per_s, timing)

    return [figure(each) for each in _real_timings(run)]


def peaks(run: Run) -> list[Figure]:
    found = {
        f"{each.scenario} {place} memory": (amount, each)
        for each in _real_timings(run)
        for place, amount in (("host", each.peak_host_bytes), ("device", each.peak_device_bytes))
        if amount and amount > 0
    }
    return [Figure(name, *rest) for name, rest in found.items()]


def figures_of(run: Run) -> Mapping[str, float]:
    return {each.name: each.value for each in (*speeds(run), *peaks(run))}


def nights_with(history: Sequence[Check], figure: Figure) -> list[Check]:
    return [each for each in history if figure.name in each.figures]


def rise(history: Sequence[Check], figure: Figure, size: float) -> Shift | None:
    """Where the history, with this figure at its end, has risen by a size that matters."""
    shift = latest_shift(
        [*(each.figures[figure.name] for each in nights_with(history, figure)), figure.value]
    )
    return shift if shift and shift.after >= shift.before * (1 + size) else None
