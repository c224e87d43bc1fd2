"""Running a plan again, and setting the result beside the original's."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from modelassay.analysis.comparing.comparison import Pairing, aligned, flips, pair
from modelassay.analysis.comparing.distances import among_best_scores
from modelassay.analysis.comparing.explanation import Explanation
from modelassay.analysis.comparing.receipt_differences import differences
from modelassay.analysis.comparing.reproduction import Agreement, Verdict, judge_repetition
from modelassay.analysis.metrics.lookup import metrics_in
from modelassay.artifacts.cache import Cache
from modelassay.artifacts.store import open_store
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.explaining import explain
from modelassay.pipeline.launchers.direct import direct_launcher
from modelassay.pipeline.local import run_stages
from modelassay.pipeline.machine import machine
from modelassay.pipeline.provisioning import artifacts_of
from modelassay.pipeline.reproduction.bundle import shareable
from modelassay.pipeline.reproduction.original import Original
from modelassay.pipeline.reproduction.recovery import Recovery
from modelassay.pipeline.reproduction.setting import Setting
from modelassay.spec.plan import Data, Plan
from modelassay.spec.request import Request
from modelassay.spec.settings import Settings
from modelassay.store.store import Store
from modelassay.workspace import Workspace

log = logging.getLogger(__name__)

# The other settings are for timing and tracing, on which no verdict rests.
_SCORING_SETTINGS = {"limit", "sample", "seed", "batch_size", "precision"}


@dataclass(frozen=True)
class Reproduction:
    verdict: Verdict
    tolerance: float
    metrics: Sequence[Agreement]
    pairing: Pairing
    explanation: Explanation
    # Of files that have changed where they came from.
    notes: Sequence[str]


def repeat(
    setting: Setting, workspace: Workspace, store: Store, files: Sequence[Path], tolerance: float
) -> Reproduction:
    original, old_store = setting.original, setting.original.plan.artifacts
    cache = Cache(workspace.cache, open_store(old_store) if old_store else None)
    with machine(alone=False):
        log.info("Verifying the files of the run %s", original.run.id)
        recovery = Recovery(original, workspace, cache, files)
        plan = _plan(
            setting, workspace, recovery.recover(setting.tokenizer_converter(Cache(workspace.cache)))
        )
    run = _run(plan, original, workspace, store)
    predictions = store.predictions(run.id)
    verdict, metrics = judge_repetition(metrics_in(plan), original.predictions, predictions, tolerance)
    pairs = aligned(original.predictions, predictions)
    old, new = original.receipt, store.receipt(run.id)
    old = old | {"plan": old["plan"] | {"settings": new["plan"]["settings"]}}
    if original.is_foreign:
        differing = sum(before.output_sha256 != after.output_sha256 for before, after in pairs)
        distance = among_best_scores(pairs) if differing else None
        explanation = Explanation(
            flips(original.run, store.run(run.id), pairs),
            differing,
            distance,
            None,
            differences(old, shareable(new)),
            [],
        )
    else:
        explanation = explain(RunContext(workspace, store, original.run.id), run)
        explanation = replace(explanation, differences=differences(old, new))
    pairing = pair(original.run, store.run(run.id), pairs)
    return Reproduction(verdict, tolerance, metrics, pairing, explanation, recovery.notes)


def _plan(setting: Setting, workspace: Workspace, data: Data) -> Plan:
    old, target, cache = setting.original.plan, setting.target, Cache(workspace.cache)
    dockerfile = None
    if target.in_containers:
        from modelassay.stacks.images import read_dockerfile

        dockerfile = (old.dockerfile if target == old.target else None) or read_dockerfile(target)
    changes = {
        "target": target,
        "settings": Settings(**old.settings.model_dump(include=_SCORING_SETTINGS), scenario="none"),
        "environment": setting.environment(cache),
        "export": setting.export(cache),
        "quantizer": setting.quantizer(cache),
        "tokenizer_converter": setting.tokenizer_converter(cache),
        "data": data,
        "artifacts": artifacts_of(target, workspace),
        "pod_template": None,
        "dockerfile": dockerfile,
    }
    return old.model_copy(update=changes)


def _run(plan: Plan, original: Original, workspace: Workspace, store: Store) -> RunContext:
    request = Request(
        model=plan.model,
        dataset=plan.dataset,
        stack=plan.environment.stack,
        target=plan.target,
        settings=plan.settings,
        lineage=(plan.model,),
        export=None,
        claims_inherited_from=plan.claims_inherited_from,
        population=None,
    )
    with direct_launcher(plan.target, "repeat a run") as launcher:
        run = RunContext(workspace, store, store.begin_run(request, purpose="reproduction"))
        with run.storing_failure("provision"):
            store.save_plan(run.id, plan)
            store.save_part(
                run.id, "reproduction", {"of": original.run.id, "from_bundle": original.is_foreign}
            )
        run_stages(run, launcher)
    return run
