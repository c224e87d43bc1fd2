"""The report of one or several runs, and the parts that a run's pages share with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from modelassay.analysis.claims import is_refuted, relevant_claims
from modelassay.analysis.commands import diagnose_command
from modelassay.analysis.comparing.comparison import Group
from modelassay.analysis.comparing.next_tokens import NextTokenComparison, next_token_blocks
from modelassay.analysis.failures import class_namer
from modelassay.analysis.opening import opening
from modelassay.analysis.reporting import charts, profile_charts, profile_tables, run_tables
from modelassay.analysis.reporting.document import (
    Block,
    Columns,
    Command,
    Document,
    Heading,
    Note,
    Section,
    Tile,
    Tiles,
)
from modelassay.analysis.reporting.load_charts import load_charts
from modelassay.analysis.reporting.load_tables import loads_of, loads_table
from modelassay.analysis.reporting.plots import Chart
from modelassay.analysis.reporting.receipts import receipt_table
from modelassay.analysis.reporting.run_names import model_label, run_label, run_labels, warning_lines
from modelassay.analysis.reporting.timing_tables import timing_blocks
from modelassay.analysis.reporting.units import shown, shown_end
from modelassay.analysis.reporting.values import marked, mebibytes, milliseconds, moment, per_second
from modelassay.analysis.reporting.wrong_samples import Inputs, wrong_sample_blocks
from modelassay.analysis.thresholds import threshold_blocks
from modelassay.analysis.tracing.layer_comparison import difference_blocks
from modelassay.protocols import Json
from modelassay.store.profile_records import Profile
from modelassay.store.records import MetricResult, Prediction, Run
from modelassay.store.store import Store
from modelassay.tasks.common.views import view_of

_UNFOLDED = "Layers by time"
_END_TO_END = (
    "End-to-end includes pre- and post-processing. Unless runs were interleaved, a small difference between "
    "them may be the machine's."
)
_PURPOSES = {
    "reproduction": "This run repeats an earlier one, so it is on no scoreboard.",
    "diagnosis": "This run began a diagnosis, so it is on no scoreboard.",
}


def report(
    store: Store,
    groups: Sequence[Group],
    inputs: Mapping[str, Inputs],
    predictions: Mapping[str, Sequence[Prediction]],
    profiles: Mapping[str, Profile],
    next_tokens: Sequence[NextTokenComparison] = (),
) -> Document:
    """The inputs and predictions are of each run that is shown in full. The others are only compared."""
    runs = [run for group in groups for run in group.runs]
    own, peers = [run for run in runs if run.id in inputs], [run for run in runs if run.id not in inputs]
    blocks: list[Block] = [warnings_note(own, runs)]
    for run in own:
        lines = run.opening or opening(run, predictions[run.id], inputs[run.id].class_names)
        blocks.append(Note([run_label(run, runs), *lines] if own[1:] else lines))
    if not own[1:]:
        blocks += [f"On {run_tables.heading(own)}. Ranges are 95% intervals.", figure_tiles(own[0])]
        blocks += note_blocks(own[0])
        blocks += error_blocks(own[0], predictions[own[0].id], inputs[own[0].id], 2)
    blocks += [warnings_note(peers, runs), *comparison_blocks(groups, profiles)]
    if next_tokens:
        blocks += [Heading("Token by token", 3), *next_token_blocks(runs, next_tokens)]
    for run in own:
        receipt = store.receipt(run.id)
        blocks += [Heading(f"{model_label(run, runs)} on {run.target}"), origin_line(run)]
        blocks += claim_blocks(run)
        if is_refuted(run) and (command := diagnose_command(run, receipt)):
            blocks += ["To find out why:", Command(command)]
        if own[1:]:
            blocks += [*note_blocks(run), *error_blocks(run, predictions[run.id], inputs[run.id], 3)]
        blocks += speed_blocks(run, 3)
        if run.timings or run.id in profiles:
            blocks.append(Note(run.findings))
        if run.id in profiles:
            blocks += trace_blocks(profiles[run.id], 3)
        blocks += receipt_blocks(run, receipt, 3)
    return Document(", ".join(dict.fromkeys(run.model for run in own)), "", blocks)


def chart_blocks(run: Run, predictions: Sequence[Prediction], named: Callable[[str], str]) -> list[Block]:
    """The task's own, with its charts side by side."""
    found = list(view_of(run.task).charts(predictions, named))
    drawn = [each for each in found if isinstance(each, Chart)]
    return [*(each for each in found if not isinstance(each, Chart)), Columns(drawn) if drawn else None]


def error_blocks(run: Run, predictions: Sequence[Prediction], inputs: Inputs, level: int) -> Iterator[Block]:
    if not predictions:
        return
    view, named = view_of(run.task), class_namer(run, predictions, inputs.class_names)
    blocks = [
        *chart_blocks(run, predictions, named),
        *view.breakdown(predictions, named, whole=False),
        *threshold_blocks(view.thresholds(predictions, ()), 3),
        *wrong_sample_blocks(run, predictions, inputs, 3),
    ]
    if any(blocks):
        yield from (Heading("Where it fails", level), *blocks)


def warnings_note(runs: Sequence[Run], among: Sequence[Run] = ()) -> Note:
    return Note(warning_lines(runs, among), "bad")


def origin_line(run: Run) -> str:
    return f"Run {run.id}, started {moment(run.created_at)} UTC"


def comparison_blocks(groups: Sequence[Group], profiles: Mapping[str, Profile]) -> Iterator[Block]:
    if len(groups) > 1:
        yield Note([run_tables.NOT_COMPARABLE], "warn")
    for group in groups:
        yield Heading(run_tables.heading(group.runs))
        yield run_tables.results_table(group.runs)
        yield run_tables.footnote(group.runs)
        yield run_tables.defined_metrics_table(group.runs)
        latency = charts.latency_chart(group.runs)
        yield Columns([*charts.accuracy_charts(group.runs), latency])
        yield _END_TO_END if latency else None
        if sum(bool(loads_of(run)) for run in group.runs) > 1:
            yield from (Heading("Under load", 3), loads_table(group.runs))
            yield Columns(list(load_charts(group.runs, list(run_labels(group.runs).values()))))
        if group.pairings:
            yield from (Heading("Sample by sample", 3), run_tables.pairings_table(group), run_tables.PAIRINGS)
        if differences := list(difference_blocks(group.runs, profiles)):
            yield from (Heading("Layer type by layer type", 3), *differences)


def _metric_tile(metric: MetricResult) -> Tile:
    low, high = (shown_end(each, metric.scale) for each in (metric.low, metric.high))
    interval = f"95% interval {low} to {high}" if metric.low < metric.high else "no interval"
    return Tile(
        metric.name if metric.higher_is_better else f"{metric.name}, lower is better",
        shown(metric.value, metric.scale),
        "; ".join(filter(None, [interval, metric.definition])),
    )


def figure_tiles(run: Run) -> Tiles:
    tiles = list(map(_metric_tile, run.metrics.values()))
    if timing := run.timing("end-to-end"):
        p50, p90 = marked(timing, timing.p50_ms), milliseconds(timing.p90_ms)
        tiles.append(Tile("latency, end to end", f"{p50} ms", f"the median; p90 is {p90} ms"))
        if timing.first_token_ms and timing.per_token_ms:
            first, each = map(milliseconds, (timing.first_token_ms, timing.per_token_ms))
            tiles.append(Tile("first token", f"{first} ms", f"then {each} ms a token"))
        if timing.serving and (rate := timing.serving["output_tokens_per_s"]):
            tiles.append(Tile("output tokens/s", str(per_second(rate)), "of one stream"))
        tiles.append(Tile("samples/s", str(per_second(timing.samples_per_s)), "one at a time"))
        if peak := mebibytes(timing.peak_host_bytes):
            tiles.append(Tile("peak memory", f"{peak} MiB", "of the host"))
    return Tiles(tiles)


def note_blocks(run: Run) -> list[Block]:
    return [Note([note], "warn") for note in (_PURPOSES.get(run.purpose), *run.remarks) if note]


def claim_blocks(run: Run) -> Iterator[Block]:
    yield run_tables.claims_table(run)
    for source in filter(None, dict.fromkeys(each.source for each in relevant_claims(run))):
        yield f"Published at {source}"


def speed_blocks(run: Run, level: int) -> Iterator[Block]:
    if run.timings:
        yield Heading("Timing", level)
        under_load = load_charts([run], [run.model])
        yield Columns([*under_load, charts.distribution_chart(run), charts.batch_chart(run)])
    yield from timing_blocks(run)


def trace_blocks(profile: Profile, level: int, *, whole: bool = False) -> Iterator[Block]:
    yield from (Heading("The trace", level), profile_tables.conditions(profile))
    yield Columns([profile_charts.time_chart(profile), profile_charts.roofline_chart(profile)])
    found = profile_tables.profile_tables(profile, whole=whole)
    if _UNFOLDED in found:
        yield from (Heading(_UNFOLDED, 3), found.pop(_UNFOLDED))
    for title, table in found.items():
        beside = Columns(profile_charts.counter_charts(profile)) if title == "Counters" else None
        yield Section(title, [table, beside], "folded")


def receipt_blocks(run: Run, receipt: Mapping[str, Json], level: int) -> Iterator[Block]:
    if "plan" in receipt or not run.is_measured:
        yield from (Heading("The receipt", level), receipt_table(receipt))
    if run.metrics and run.is_measured:
        yield "To run it again from this receipt, and compare:"
        yield Command(f"modelassay reproduce {run.id}")
    if run.spans:
        yield from (Heading("Where the run's time went", level), run_tables.spans_table(run))
