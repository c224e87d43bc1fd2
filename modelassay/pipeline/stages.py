"""provision → fetch → infer (× slots) → score → measure → trace → analyze

Only `provision` reads manifests. The others read the plan that it stored, and any may run twice.
"""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from modelassay import __version__
from modelassay.analysis.opening import opening
from modelassay.analysis.reporting.receipts import changes
from modelassay.analysis.servers import server_changes
from modelassay.analysis.summary import REPORT_FILE, TRACE_FILE
from modelassay.analysis.tracing import traces
from modelassay.analysis.tracing.findings import findings, whole_run
from modelassay.analysis.tracing.trace_formats import chrome_trace
from modelassay.datasets.shards import read_truth
from modelassay.errors import InputError, RunError
from modelassay.files import hash_json, write_atomically
from modelassay.launchers.base import Launch, Launcher
from modelassay.launchers.machine import machine
from modelassay.launchers.runner_code import runner_digest
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.derived_artifacts import derive_artifacts
from modelassay.pipeline.jobs import files_for, inputs_on_target, kept_bytes
from modelassay.pipeline.measuring import is_emulated, take_measurements
from modelassay.pipeline.planning import freeze
from modelassay.pipeline.provisioning import provide_stack
from modelassay.pipeline.published import warn_of
from modelassay.pipeline.reference import keep_verdict, pending_check, verdict_notes, verdict_of
from modelassay.pipeline.samples import class_names
from modelassay.pipeline.scoring import score_shards
from modelassay.pipeline.shard_results import in_words, shard_result, with_corpus
from modelassay.pipeline.tracing import take_profile
from modelassay.progress import progress
from modelassay.protocols import Json
from modelassay.runner.job import journal_file, kept_file, outputs_file, predictions_file
from modelassay.runner.reference import VERDICT_FILE
from modelassay.spec.request import Request
from modelassay.store.records import Run, SpanTotal

log = logging.getLogger(__name__)

# Has an empty file named after the code of each runner that has predicted.
_RUNNERS = "runners"


def provision(run: RunContext, request: Request | None, extras: Sequence[str] = ()) -> None:
    """Freeze the plan, and build its stack. A run that has its plan needs no request."""
    with run.stage("provision"):
        if request and not run.has_stored("plan"):
            run.store.save_plan(run.id, freeze(request, run, extras))
            warn_of(run.plan.contradictions, request)
        provide_stack(run)


def fetch(run: RunContext) -> list[int]:
    """Verify the files, make the export and the tokenizer, and return the slots to fill."""
    plan = run.plan
    with run.stage("fetch"):
        if not run.has_stored("materials"):
            derived = derive_artifacts(run.cache, plan, run.workspace)
            files = files_for(plan, derived, range(len(plan.data.all_shards)))
            run.cache.share([*files.values(), *derived.reference.values(), *filter(None, [derived.pool])])
            run.store.save_part(run.id, "materials", derived.model_dump())
    return list(range(len(plan.slices)))


def infer(run: RunContext, slot: int, launcher: Launcher) -> None:
    """Predict one slot's shards, apart from those that an earlier try finished."""
    plan = run.plan
    with run.storing_failure("infer"):
        stored = set(run.names("shards"))
        waiting = [index for index in plan.slices[slot] if not _is_finished(run, index, stored)]
    if _has_finished(run, "infer", "inference") or not waiting:
        return
    with run.stage("infer", slot, "shared" if launcher.uses_this_machine else "none") as steps:
        require_one_release(run)
        run.write(f"{_RUNNERS}/{runner_digest(plan.model)}", "")
        samples = sum(plan.data.all_shards[index].samples for index in waiting)
        log.info("Running %s on %s of %s", plan.model.name, in_words(plan.data, waiting), plan.dataset.name)
        # In the process that has the model loaded anyway.
        check = pending_check(run) if slot == 0 else None
        outputs = [file(index) for index in waiting for file in _shard_files(run)]
        outputs += map(kept_file, waiting if kept_bytes(run) else ())
        journals = list(map(journal_file, waiting)) if plan.model.is_served else []
        outputs += journals
        begun = set(run.names("journals")).intersection(journals) if journals else ()
        answered = {name: run.cache.add_bytes(run.artifacts.read(run.key(name))) for name in begun}
        with progress(plan.model.name, "samples", samples) as advance:
            launch = Launch(
                f"infer-{slot}",
                inputs_on_target(run, "infer", waiting, check=check) | answered,
                [VERDICT_FILE, *outputs] if check else outputs,
                advance=advance,
                placed=_noting_placement(run),
            )
            launcher.launch(run, launch)
        for name in journals:
            run.artifacts.delete(run.key(name))
        if check:
            keep_verdict(run)
        for result in (shard_result(run, index) for index in waiting):
            steps["steps"] += result["spans"]
            steps["sums"] += result["sums"]


def _shard_files(run: RunContext) -> list[Callable[[int], str]]:
    return [outputs_file, predictions_file] if run.plan.model.label_kind.keeps_outputs else [predictions_file]


def _is_finished(run: RunContext, index: int, stored: set[str]) -> bool:
    """A damaged shard is predicted again."""
    if not {file(index) for file in _shard_files(run)} <= stored:
        return False
    with suppress(ValueError):
        return bool(run.read_json(predictions_file(index)))
    return False


def require_one_release(run: RunContext) -> None:
    """The receipt names one runner, and workers may be upgraded between two tasks."""
    if any(name != f"{_RUNNERS}/{runner_digest(run.plan.model)}" for name in run.names(_RUNNERS)):
        raise InputError(
            f"another release of modelassay began the run {run.id}, and their outputs must not be mixed; "
            "start a new run"
        )


def score(run: RunContext) -> None:
    """Compute the metrics and judge the claims."""
    if _has_finished(run, "score", "inference"):
        return
    plan = run.plan
    with run.stage("score"):
        require_one_release(run)
        truth, indices = read_truth(plan.data, run.cache), range(len(plan.data.shards))
        shards, corpus_notes = with_corpus(run, truth, map(partial(shard_result, run), indices))
        scores = score_shards(plan, truth, shards)
        verdict = verdict_of(run)
        notes = [*scores.notes, *corpus_notes, *verdict_notes(verdict)]
        tools = {
            "reference": verdict,
            "placements": [run.read_json(name) for name in run.names("placements")],
            "modelassay": __version__,
            "runner_sha256": runner_digest(plan.model),
        }
        run.store.save_scores(run.id, replace(scores, notes=notes, observed=scores.observed | tools))


def measure(run: RunContext, launcher: Launcher) -> None:
    """Time the model in fresh processes, with the machine to itself."""
    if not run.plan.settings.scenarios or _has_finished(run, "measure", "timing"):
        return
    with run.stage("measure", use="alone" if launcher.uses_this_machine else "none"):
        require_one_release(run)
        run.store.save_measurements(run.id, take_measurements(run, launcher))


def trace(run: RunContext, launcher: Launcher) -> None:
    """Profile the model, with the machine to itself."""
    if not run.plan.settings.has_trace_stage or _has_finished(run, "trace", "trace"):
        return
    with run.stage("trace", use="alone" if launcher.uses_this_machine else "none"):
        require_one_release(run)
        run.store.save_profile(run.id, *take_profile(run, launcher))


def analyze(run: RunContext) -> None:
    """Set the run beside its comparable runs in a report, write its trace, and mark it done."""
    if _has_finished(run, "analyze", "analysis"):
        return
    # The lock outlasts the stage's span, which the trace holds.
    with (
        run.storing_failure("analyze"),
        machine(alone=False, policy=run.policy, work=f"analyze of the run {run.id}"),
    ):
        with run.stage("analyze", use="none"):
            result, peers, html = _report(run)
        tracks = run.tracks()
        keep(run, TRACE_FILE, chrome_trace(run.id, tracks))
        result, html = _with_own_time(result, html, traces.totals(tracks))
        keep(run, REPORT_FILE, html)
        observed: Json = {"compared_with": peers, "files": f"{run.artifacts.location}/{run.key('')}"}
        run.store.save_analysis(replace(result, finished_at=datetime.now(UTC)), html, observed)


def _with_own_time(result: Run, html: str, spans: Sequence[SpanTotal]) -> tuple[Run, str]:
    """What a report costs is known only once it is made."""
    # Imported on use, which spares the tasks of the other stages.
    from modelassay.analysis.reporting.html_format import with_replaced
    from modelassay.analysis.reporting.run_tables import spans_table

    whole = replace(result, spans=spans, findings=[*result.findings, *whole_run(spans)])
    return whole, with_replaced(html, spans_table(result), spans_table(whole))


def _report(run: RunContext) -> tuple[Run, list[str], str]:
    """The run with its notes and findings, its peers' ids, and the page."""
    # Imported on use, which spares the tasks of the other stages.
    from modelassay.analysis.reporting.html_format import as_html
    from modelassay.pipeline.reports import MAX_PEERS, report_beside, spooled_predictions

    store = run.store
    result = store.run(run.id)
    if not result.metrics:
        raise RunError("the run has not been scored; clear the tasks from infer onward")
    series = {key: getattr(result, key) for key in ("model", "dataset", "stack", "target")}
    receipt, spans = store.receipt(run.id), traces.totals(run.tracks())
    moved = [
        note
        for last in store.runs(1, status="done", purpose="evaluation", **series)
        # A diagnosis adds packages on purpose, and a reproduction is compared with its original.
        if result.purpose == "evaluation"
        for note in (
            *changes(last.id, store.plan(last.id), run.plan),
            *server_changes(store.receipt(last.id), receipt),
        )
    ]
    peers = store.peers(result, MAX_PEERS)
    profiles = store.profiles([result, *peers])
    inference = receipt["inference"]
    emulated = any(is_emulated(run.plan, inference, each) for each in inference["placements"] or [{}])
    predictions = spooled_predictions(store, result)
    result = replace(
        result,
        notes=[*result.notes, *moved],
        spans=spans,
        # All of a served model's time is its server's.
        findings=[] if run.plan.model.is_served else findings(spans, profiles.get(run.id), emulated),
        opening=opening(result, predictions, class_names(run)),
    )
    html = as_html(report_beside(run.workspace, store, result, predictions, peers, profiles))
    return result, [peer.id for peer in peers], html


def keep(run: RunContext, name: str, content: str | Iterable[bytes]) -> None:
    """In the artifact store, and where a user of this workspace can open it."""
    write_atomically(file := run.workspace.run_folder(run.id) / name, content)
    if run.plan.artifacts:
        run.put(name, file)


def _noting_placement(run: RunContext) -> Callable[[Json], None]:
    """Each different one is kept, since a retry may finish elsewhere what a first try began."""
    return lambda placement: run.write(f"placements/{hash_json(placement)[:16]}.json", json.dumps(placement))


def _has_finished(run: RunContext, stage: str, part: str) -> bool:
    """Whether the receipt has the part that the stage stores."""
    if is_stored := run.has_stored(part):
        log.info("The run %s has finished %s, whose result is kept.", run.id, stage)
    return is_stored
