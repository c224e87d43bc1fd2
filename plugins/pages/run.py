"""A run's summary, receipt and whole report, and the frame that all its views share."""

from collections.abc import Iterable, Iterator

from modelassay.analysis.claims import is_refuted, relevant_claims
from modelassay.analysis.commands import diagnose_command, retry_command
from modelassay.analysis.reporting import report, run_tables
from modelassay.analysis.reporting.document import Block, Command, Document, Heading, Links, Note
from modelassay.analysis.reporting.run_names import model_label
from modelassay.analysis.reporting.tables import Rich
from modelassay.analysis.reporting.values import to_run, verdict
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.reports import MAX_PEERS, report_beside, spooled_predictions
from modelassay.plugins.pages import housekeeping
from modelassay.plugins.pages.follow_ups import diagnosis_note, follow_up_blocks, is_followed_now, result_page
from modelassay.plugins.visit import Page, Visit, address
from modelassay.spec.target import Target
from modelassay.store.records import Run
from modelassay.store.watch import Watch

_VIEWS = {
    "Summary": "",
    "Speed": "speed",
    "Timeline": "timeline",
    "Mistakes": "mistakes",
    "History": "history",
    "Receipt": "receipt",
    "Whole report": "report",
}


_MEASURED = ("speed", "timeline")


def context_of(visit: Visit, run: Run) -> RunContext:
    return RunContext(visit.workspace, visit.store, run.id)


def framed(run: Run, blocks: Iterable[Block], *, is_live: bool = False) -> Page:
    names = filter(None, [run.dataset, f"{run.samples:,} samples" if run.samples else None, run.stack])
    title = f"{model_label(run, [run])}{' on' if run.is_measured else ','} {run.target}"
    document = Document(
        title, f"{', '.join(names)}. {report.origin_line(run)}.", [report.warnings_note([run]), *blocks]
    )
    tabs = [
        to_run(run, name, view) for name, view in _VIEWS.items() if run.is_measured or view not in _MEASURED
    ]
    return Page(document, tabs, is_live=is_live or run.status == "running")


def unscored(run: Run) -> Note:
    if run.status == "failed":
        return Note(["The run failed before it was scored.", run.error or ""], "bad")
    if run.status == "done":
        return Note([Rich(f"This {run.purpose} has no scores. See its result →", href=result_page(run))])
    return Note(["The run has not been scored yet.", "This page reloads by itself."])


def summary(visit: Visit, run_id: str) -> Page:
    run = visit.run(run_id)
    blocks = list(_state(visit, run))
    if run.metrics:
        blocks += _results(visit, run)
    blocks += housekeeping.blocks(visit, run)
    return framed(run, blocks, is_live=is_followed_now(visit, run))


def _state(visit: Visit, run: Run) -> Iterator[Block]:
    if run.parent:
        yield Note([to_run(run.parent, f"This is a {run.purpose} of the run {run.parent}.")])
    if run.purpose == "diagnosis":
        yield diagnosis_note(visit, run.id)
    if run.status == "running":
        yield Note(["The run is going on.", "This page reloads by itself."])
    elif run.status == "failed":
        yield Note(["The run failed.", run.error or ""], "bad")
        yield "When the cause is fixed, trigger it again, or clear its failed task in Airflow."
        if _can_be_retried(visit, run):
            yield from ("Or from the command line:", Command(retry_command(run)))


def _can_be_retried(visit: Visit, run: Run) -> bool:
    if run.purpose in ("trace", "diagnosis"):
        return bool(run.parent or run.samples)
    plan = visit.store.receipt(run.id).get("plan")
    return plan is not None and not Target.model_validate(plan["target"]).only_airflow_reaches


def _results(visit: Visit, run: Run) -> Iterator[Block]:
    yield Note(run.opening)
    yield report.figure_tiles(run)
    yield from report.note_blocks(run)
    if check := Watch(visit.store).checks_of([run.id]).get(run.id):
        lead = Rich(f"The check of the sweep {check.sweep}: {check.verdict}", href="regressions")
        yield Note([lead, *check.notes], verdict(check.verdict).tone or "plain")
    if relevant_claims(run):
        yield from (Heading("Claims"), *report.claim_blocks(run))
    yield from _diagnosis(visit, run)
    if run.findings and (run.timings or visit.store.profiles([run])):
        yield from (Heading("Where the time goes"), Note(run.findings[:2]))
        yield Links([to_run(run, "Latencies, steps and layers →", "speed")])
    if peers := visit.store.peers(run, MAX_PEERS):
        yield from (Heading("Beside others on the same samples"), run_tables.results_table([run, *peers]))
        yield run_tables.footnote([run, *peers])
        yield run_tables.defined_metrics_table([run, *peers])
        compared = address("compare", run=[each.id for each in (run, *peers)])
        yield Links([Rich("Compare them sample by sample →", href=compared)])
    if run.is_measured:
        yield Heading("To run it again from its receipt")
        yield from follow_up_blocks(visit, run, "reproduction", f"modelassay reproduce {run.id}")


def _diagnosis(visit: Visit, run: Run) -> Iterator[Block]:
    if run.purpose == "diagnosis" or "plan" not in (parts := visit.store.receipt(run.id)):
        return
    if command := diagnose_command(run, parts):
        yield Heading("Why it falls short" if is_refuted(run) else "Would other pre-processing score higher?")
        yield from follow_up_blocks(visit, run, "diagnosis", command)


def receipt(visit: Visit, run_id: str) -> Page:
    run = visit.run(run_id)
    if "plan" not in (found := visit.store.receipt(run.id)) and run.is_measured:
        return framed(run, [unscored(run)])
    return framed(run, report.receipt_blocks(run, found, 2))


def whole_report(visit: Visit, run_id: str) -> Page:
    """Rendered again, since the stored one may name peers that the visitor may not read."""
    run = visit.run(run_id)
    if not run.metrics:
        return framed(run, [unscored(run)])
    store = visit.store
    peers = store.peers(run, MAX_PEERS)
    is_paired, profiles = not peers or visit.pairs([run, *peers]), store.profiles([run, *peers])
    predictions = spooled_predictions(store, run)
    document = report_beside(visit.workspace, store, run, predictions, peers, profiles, is_paired=is_paired)
    more = Rich("Compare it with the others sample by sample too →", href=visit.here(paired=1))
    return framed(run, [None if is_paired else Links([more]), *document.blocks])
