"""Comparable runs in the order of one metric: which is best, which are tied with it, and at what latency."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from modelassay.analysis.charts import metric_chart, metric_title, shown_ends
from modelassay.analysis.comparing.budgets import is_within
from modelassay.analysis.comparing.comparison import aligned
from modelassay.analysis.comparing.drops import is_shown_worse
from modelassay.analysis.plots import Axis, Chart, Mark, Series, scale_for
from modelassay.analysis.tables import (
    ABSENT,
    Rich,
    Table,
    marked,
    milliseconds,
    run_labels,
    to_run,
    untimed,
    with_interval,
)
from modelassay.analysis.timing_tables import mebibytes, shown_rate
from modelassay.analysis.units import factor, shown
from modelassay.errors import listing
from modelassay.store.records import MetricResult, Prediction, Run, Timing

SCOPE = "end-to-end"
# More would take too long to test, and are told by their intervals.
MOST_PAIRED = 30
_MOST_LABELS = 16


def standing(runs: Sequence[Run]) -> list[Run]:
    """Of runs with the newest first, each series' latest, and its latest of each other way of timing.

    An earlier run that scored otherwise was of other weights or steps, so its timing no longer counts.
    """
    series: dict[object, dict[object, Run]] = {}
    for run in runs:
        own = series.setdefault((run.model, run.model_version, run.stack, run.target, run.precision), {})
        if next(iter(own.values()), run).metrics == run.metrics:
            own.setdefault(run.method, run)
    return [run for own in series.values() for run in own.values() if run.method or len(own) == 1]


def _p90(run: Run) -> float:
    timing = run.timing(SCOPE)
    return timing.p90_ms if timing else float("inf")


@dataclass(frozen=True)
class Ranking:
    metric: str
    # The best first, and of equals the faster.
    runs: Sequence[Run]
    labels: Mapping[str, str]
    within: Sequence[Run]
    # Those of the others within the limits that aren't shown to be worse than the best.
    ties: Sequence[Run]

    def of(self, run: Run) -> MetricResult:
        return run.metrics[self.metric]

    @property
    def front(self) -> list[Run]:
        """Each is faster than all that score as well or better."""
        found: list[Run] = []
        for run in self.runs:
            if _p90(run) < (_p90(found[-1]) if found else float("inf")):
                found.append(run)
        return found


def rank(runs: Sequence[Run], metric: str, limits: Mapping[str, float]) -> Ranking:
    """Runs whose intervals overlap are tied."""
    scored = [run for run in runs if metric in run.metrics]
    sign = -1 if scored[0].metrics[metric].higher_is_better else 1
    scored.sort(key=lambda run: (sign * run.metrics[metric].value, _p90(run)))
    within = [run for run in scored if is_within(run, limits)]

    def overlaps(run: Run) -> bool:
        best, own = within[0].metrics[metric], run.metrics[metric]
        return own.low <= best.high and best.low <= own.high

    return Ranking(metric, scored, run_labels(scored), within, list(filter(overlaps, within[1:])))


def paired(ranking: Ranking, predictions_of: Callable[[str], Sequence[Prediction]]) -> Ranking:
    """Without the ties that lose to the best sample by sample, which tells apart more than intervals do."""
    best = predictions_of(ranking.within[0].id)
    tested, rest = ranking.ties[:MOST_PAIRED], ranking.ties[MOST_PAIRED:]
    kept = [
        run
        for run in tested
        if not is_shown_worse(run, ranking.metric, aligned(best, predictions_of(run.id)))
    ]
    return replace(ranking, ties=[*kept, *rest])


def answer(ranking: Ranking, is_limited: bool) -> Iterator[str]:
    def named(run: Run) -> str:
        timing, metric = run.timing(SCOPE), ranking.of(run)
        latency = f" at {marked(timing, timing.p90_ms)} ms" if timing else ""
        return f"{ranking.labels[run.id]}, with {metric.name} {shown(metric.value, metric.scale)}{latency}"

    if not ranking.within:
        yield "No run keeps to these limits. One that was not timed, or has no price, keeps to none of them."
        return
    best, ties = ranking.within[0], ranking.ties
    lead = "Best within the limits" if is_limited else "Best" if ranking.runs[1:] else "The only run"
    yield f"{lead}: {named(best)}."
    if ties:
        names = listing((ranking.labels[run.id] for run in ties), 4)
        yield f"Tied with it, as far as these {best.samples:,} samples show: {names}."
        if (fastest := min([best, *ties], key=_p90)) is not best:
            yield f"The fastest of the tied: {named(fastest)}."
    elif ranking.within[1:]:
        yield "Every other run" + " within them" * is_limited + " is shown to be worse."


def ranking_table(ranking: Ranking, runs: Sequence[Run]) -> Table:
    """Of some of its runs, in their own order."""
    front = {run.id for run in ranking.front}
    places = {run.id: Rich("worse", tone="muted") for run in ranking.within}
    places |= {run.id: Rich("tied", tone="good") for run in ranking.ties}
    places |= {run.id: Rich("best", tone="good") for run in ranking.within[:1]}
    metrics = dict.fromkeys([ranking.metric, *(name for run in ranking.runs for name in run.metrics)])
    versions = {run.model: run.model_version for run in ranking.runs}
    has_versions = any(versions[run.model] != run.model_version for run in ranking.runs)

    def timed(figure: Callable[[Timing], str]) -> list[str]:
        return [figure(timing) if (timing := run.timing(SCOPE)) else ABSENT for run in runs]

    names: dict[str, Sequence[str]] = {
        "standing": [places.get(run.id, Rich("over", tone="muted")) for run in runs],
        "model": [to_run(run, run.model) for run in runs],
        "version": [run.model_version if has_versions else ABSENT for run in runs],
        "precision": [run.precision or ABSENT for run in runs],
        "stack": [run.stack for run in runs],
        "target": [run.target for run in runs],
        "Pareto\nfront": [Rich("yes", tone="good") if run.id in front else ABSENT for run in runs],
    }
    figures: dict[str, Sequence[str]] = {
        **{
            f"{name}\n(95% interval)": [with_interval(run.metrics.get(name)) for run in runs]
            for name in metrics
        },
        "p50 ms": [marked(own, own.p50_ms) if (own := run.timing(SCOPE)) else untimed(run) for run in runs],
        "p90 ms": timed(lambda each: milliseconds(each.p90_ms)),
        "samples/s": timed(lambda each: shown_rate(each.samples_per_s)),
        "peak\nMiB": timed(lambda each: mebibytes(each.peak_host_bytes)),
        "device\nMiB": timed(lambda each: mebibytes(each.peak_device_bytes)),
        "cost per\nmillion": timed(
            lambda each: f"{each.cost_per_million:.3g}" if each.cost_per_million else ABSENT
        ),
        "threads": timed(lambda each: str(each.threads)),
        "duration": timed(lambda each: each.duration if each.duration != "short" else ABSENT),
    }
    names, figures = (
        {header: cells for header, cells in columns.items() if set(cells) != {ABSENT}}
        for columns in (names, figures)
    )
    columns = names | figures | {"run": [to_run(run, run.id[-6:]).but(data={"": run.id}) for run in runs]}
    rows = list(zip(*columns.values(), strict=True))
    return Table(list(columns), rows, range(len(names), len(columns) - 1), [run.id for run in runs])


def ranking_chart(ranking: Ranking, bound_ms: float | None) -> Chart:
    """Against latency; or of the best alone, where nothing was timed."""
    if not (front := ranking.front):
        runs = ranking.runs[:_MOST_LABELS]
        return metric_chart(runs, [ranking.labels[run.id] for run in runs], ranking.metric)
    timed, leading = [run for run in ranking.runs if run.method], {run.id for run in front}
    others = [run for run in timed if run.id not in leading]
    labelled = {run.id for run in [*front, *others][:_MOST_LABELS]}

    def mark(run: Run) -> Mark:
        metric, label = ranking.of(run), ranking.labels[run.id]
        return Mark(
            _p90(run),
            factor(metric.scale) * metric.value,
            y_range=shown_ends(metric),
            label=label * (run.id in labelled),
            hint=f"{label}: {metric.name} {with_interval(metric)}, p90 {milliseconds(_p90(run))} ms",
            href=to_run(run).href,
        )

    return Chart(
        f"Each run's {ranking.metric} against its latency, as in the table",
        [
            Series("on the Pareto front", list(map(mark, front)), line="dashed"),
            Series("a run on the front is as good and faster", list(map(mark, others)), "orange", "square"),
        ],
        Axis(
            "end-to-end p90 latency in ms; the upright lines are 95% intervals",
            scale_for([*map(_p90, timed), *filter(None, [bound_ms])]),
            from_zero=True,
            guides=[(bound_ms, "limit")] if bound_ms else (),
        ),
        Axis(metric_title(ranking.of(timed[0]))),
    )
