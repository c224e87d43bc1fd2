"""The report of a diagnosis or of a sensitivity table, for the terminal and for its page."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from modelassay.analysis.reporting.document import Block, Command, Document, Heading, Note
from modelassay.analysis.reporting.tables import Quantity, Rows, Table, Value
from modelassay.analysis.reporting.text_formats import as_text
from modelassay.analysis.reporting.units import (
    as_published,
    factor,
    rounded_up,
    shown,
    shown_change,
    shown_p_value,
)
from modelassay.analysis.reporting.values import milliseconds, verdict
from modelassay.diagnosis import charts
from modelassay.diagnosis.gains import SMALLEST_DIFFERENCE
from modelassay.diagnosis.records import Diagnosis, Finding, Gain, Method, Sensitivity, Standing, Subject
from modelassay.errors import counted, short_path
from modelassay.store.records import ClaimResult


def diagnosis_report(result: Diagnosis | Sensitivity) -> Document:
    blocks = [Note(result.warnings, "bad"), *_blocks(result)]
    if isinstance(result, Diagnosis) and result.fix_command:
        blocks.append(Heading("To write the fixed manifest"))
        blocks.append(Command(result.fix_command))
    subtitle = f"With {result.stack} on {result.target}. It began with the run {result.parent or result.run}."
    return Document(_heading(result), subtitle, blocks)


def diagnosis_text(result: Diagnosis | Sensitivity) -> str:
    return as_text([Note(result.warnings), _heading(result), *_blocks(result)])


def _blocks(result: Diagnosis | Sensitivity) -> Iterator[Block]:
    return _diagnosis_blocks(result) if isinstance(result, Diagnosis) else _sensitivity_blocks(result)


def _heading(result: Subject) -> str:
    return f"{result.model} on {result.dataset}, {result.samples} samples"


def _gain(gain: Gain, result: Subject) -> Quantity:
    times = factor(result.scale_of())
    return Quantity(gain.value * times, charts.gain_format(result), (gain.low * times, gain.high * times))


def _gain_header(result: Subject) -> str:
    return f"{charts.gain_unit(result) or result.metric}\n(95% interval)"


def _gap(result: Diagnosis) -> str:
    return shown_change(result.gap or 0, result.scale_of(result.gap_metric), ".2f")


def _place(finding: Finding) -> str:
    return f"{short_path(Path(finding.file))}:{finding.line}: " if finding.file else ""


def headline(result: Diagnosis | Sensitivity) -> str:
    if isinstance(result, Sensitivity):
        return "What each classic mistake would cost."
    found, verdicts = len(result.findings), {claim.verdict for claim in result.as_written.claims}
    holds = "No claim is refuted" if verdicts - {"not-judged"} else "No claim was judged"
    if result.verdict == "fault":
        rest = f", and a gap of {_gap(result)} to the claim is still unexplained" if result.gap else ""
        if not result.gap and any(each.fits for each in result.methods):
            rest = ", and the rest of the gap is a difference of method"
        return f"Found {counted(found, 'fault')}{rest}."
    if result.verdict == "method":
        fitting = next(each for each in result.methods if each.fits)
        what = "gives the claimed figure" if fitting.claim else "lifts the result above a guess's"
        return f"Another method {what}: {fitting.change}. That is a difference of method, and no gain."
    if result.verdict == "gain":
        holds = "No claim is better than the result" if "refuted" in verdicts else holds
        return f"{holds}, so this is a gain and not a fault: {counted(found, 'change')} would score better."
    if result.verdict == "inconclusive" and "refuted" in verdicts and result.mended and not result.gap:
        return (
            "The manifest contradicts its model, and with that fixed no claim is better than the result. "
            f"But {result.samples:,} samples are too few to confirm the gain."
        )
    if result.verdict == "inconclusive":
        needed = result.samples_needed
        enough = f" About {rounded_up(needed):,} would show a fault of ten points." if needed else ""
        return f"No fault is shown, but {result.samples:,} samples are too few to tell.{enough}"
    if result.verdict == "no-fault":
        return f"Found no fault. {holds}, and no candidate is shown to do better."
    if result.gap:
        return f"Nothing that was tried explains the gap of {_gap(result)} to the claim."
    return (
        "The model scores better than its claim, which no candidate explains. Check the claim and the data."
    )


def _figure(value: float, result: Subject, metric: str | None = None) -> Quantity:
    return Quantity(value, partial(shown, scale=result.scale_of(metric)))


def _results_table(result: Diagnosis) -> Table:
    def claim(each: ClaimResult) -> str:
        figure = as_published(each.claimed, result.scale_of(each.metric), each.bound)
        return f"{each.metric} {figure} {each.verdict}"

    def row(name: str, standing: Standing) -> list[Value]:
        claims = [claim(each) for each in standing.claims]
        return [
            name,
            *(_figure(each.value, result, metric) for metric, each in standing.metrics.items()),
            ", ".join(claims) or None,
        ]

    metrics = list(result.as_written.metrics)
    rows = [row("as written", result.as_written)]
    if result.mended:
        rows.append(row("fixed", result.mended))
    return Table(["manifest", *metrics, "claims"], rows)


def _finding(finding: Finding, result: Subject, prefix: str = "", remarks: Sequence[str] = ()) -> Note:
    gain, lines = finding.gain, []
    if finding.contradiction:
        lines.append(f"The manifest contradicts its model: {finding.contradiction}.")
    # As the figure itself moves: an error rate falls.
    times, form = (
        factor(result.scale_of()) * (1 if result.higher_is_better else -1),
        charts.gain_format(result),
    )
    low, high = sorted((gain.low * times, gain.high * times))
    change = f"{gain.value * times:{form}} {charts.gain_unit(result)}".rstrip()
    lines.append(
        f"{result.metric} {change} (95% interval {low:{form}} to {high:{form}}) on "
        f"{gain.samples:,} held-out samples: "
        f"{gain.gained} gained, {gain.lost} lost, {shown_p_value(gain.p_value)}."
    )
    title = f"{prefix}{_place(finding)}{finding.aspect}: {finding.change}"
    return Note([title], "warn", [*lines, *remarks])


def _unconfirmed(finding: Finding, result: Diagnosis) -> Note:
    gain, needed = finding.gain, rounded_up(finding.samples_needed or 0)
    if gain.samples and not gain.gained + gain.lost:
        remark = "No sample does better or worse for it."
    elif gain.high < 0:
        remark = "The manifest as written does better."
    else:
        is_tiny = abs(gain.value) < SMALLEST_DIFFERENCE and charts.gain_unit(result)
        size = "half a point" if is_tiny else "that size"
        remark = (
            f"{result.samples:,} samples can't settle {'its cost' if finding.contradiction else 'this'}; "
            f"about {needed:,} would settle a difference of {size}."
        )
    return _finding(finding, result, "Not confirmed: ", [remark])


def _candidates_table(title: str, findings: Sequence[Finding], result: Subject) -> Table:
    rows = [
        [
            each.aspect,
            each.change,
            each.gain.samples,
            _gain(each.gain, result) if each.gain.samples else None,
        ]
        for each in findings
    ]
    return Table([title, "change", "samples", f"gain in {_gain_header(result)}"], rows)


def _fitting(method: Method, result: Subject) -> Note:
    figure = f"{method.metric} is then {shown(method.value, result.scale_of(method.metric))}"
    lines = [f"{figure}, which fits the claim of {method.claim}." if method.claim else f"{figure}."]
    title = f"Difference of method: {method.aspect}: {method.change}"
    return Note([title], "warn", [*lines, *filter(None, [method.remedy])])


def _methods_table(result: Diagnosis) -> Table:
    rows: Rows = [
        [each.aspect, each.change, each.samples, each.metric, _figure(each.value, result, each.metric)]
        for each in result.methods
        if not each.fits and (each.claim or each.samples < result.samples)
    ]
    return Table(["other methods", "change", "samples", "metric", "figure"], rows)


def _not_run_table(result: Subject) -> Table:
    return Table(["could not be run", "why"], [[each.change, each.reason] for each in result.not_run])


def _cost(result: Subject) -> str:
    each, noun = result.inferences / (result.samples + result.corpus), " or passage" if result.corpus else ""
    return f"It took {result.inferences:,} inferences, {each:.1f} for each sample{noun}."


def _diagnosis_blocks(result: Diagnosis) -> Iterator[Block]:
    yield Note([headline(result)], verdict(result.verdict).tone or "plain")
    yield charts.gains_chart(result)
    yield from (_finding(each, result) for each in result.findings)
    if result.findings[1:]:
        yield "Each gain is measured with the other fixes made, so the gains need not add up."
    yield from (_fitting(each, result) for each in result.methods if each.fits)
    for each in result.unconfirmed:
        if each.contradiction or (each.gain.value > 0 and (result.gap or result.verdict == "inconclusive")):
            yield _unconfirmed(each, result)
    yield _results_table(result)
    if result.mends:
        yield f"The fix: {'; '.join(result.mends)}."
    yield _methods_table(result)
    yield _candidates_table("ruled out", result.ruled_out, result)
    yield _candidates_table("dropped early,\nbut not ruled out", result.not_ruled_out, result)
    yield _not_run_table(result)
    if result.gap:
        yield "No candidate tries other weights, other data or another precision; check those too."
    yield from result.notes
    tested = (
        f"the paired test is corrected for {counted(result.tests, 'test')} on held-out samples"
        if result.tests
        else f"none did well enough to be tested on the {counted(result.held_out, 'held-out sample')}"
    )
    choosing = (result.distinct_samples or result.samples) - result.held_out
    if not result.candidates:
        yield f"This manifest has no other steps to try. {_cost(result)}"
        return
    refused = f" {counted(len(result.not_run), 'change')} could not be run here." if result.not_run else ""
    yield (
        f"It compared {counted(result.candidates, 'candidate')} on up to "
        f"{counted(choosing, 'sample')}, and {tested}.{refused} {_cost(result)}\n"
        f"They cover: {', '.join(result.aspects)}."
    )


def _mistakes_table(result: Sensitivity) -> Table:
    return Table.from_records(
        [
            {
                "pipeline": each.mistake,
                result.metric: None if each.value is None else _figure(each.value, result),
                f"right\nof {result.samples}": each.top1,
                f"top5\nof {result.samples}": each.top5,
                f"gain in {_gain_header(result)}": _gain(each.gain, result) if each.gain else None,
                "paired test": Quantity(each.gain.p_value, shown_p_value) if each.gain else None,
            }
            for each in result.mistakes
        ]
    )


def _speed_table(result: Sensitivity) -> Table:
    rows: Rows = [
        [
            each.setting,
            milliseconds(each.p50_ms),
            milliseconds(each.default_p50_ms),
            Quantity(each.ratio, ".2f", (each.low, each.high)),
            each.verdict,
        ]
        for each in result.speed
    ]
    headers = ["setting", "p50 ms", "default's\np50 ms", "times as long\n(99% interval)", "verdict"]
    return Table(headers, rows)


def _sensitivity_blocks(result: Sensitivity) -> Iterator[Block]:
    yield Heading("What each mistake would cost")
    yield from (charts.mistakes_chart(result), _mistakes_table(result))
    if result.speed:
        yield Heading("What the framework's settings do to speed")
        yield from (charts.speed_chart(result), _speed_table(result))
    yield _not_run_table(result)
    unsettled = "Where an interval includes 0, these samples can't settle that mistake's cost."
    yield "\n".join([*result.notes, f"{unsettled} {_cost(result)}"])
