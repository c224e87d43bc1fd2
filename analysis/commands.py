"""The commands that follow up a run. Each names only the run, so it works in any folder of its workspace."""

from collections.abc import Mapping

from modelassay.protocols import Json
from modelassay.protocols.layers import Walkable
from modelassay.registry import MODALITIES, RUNTIMES, diagnosis_of
from modelassay.spec.model import Model
from modelassay.spec.plan import Plan
from modelassay.store.records import Run

StoredPlan = tuple[str, Plan]


def diagnose_command(run: Run, receipt: Mapping[str, Json] | None = None) -> str | None:
    """None for a run that can't be diagnosed. Only its receipt tells of custom code, which rules that out."""
    if not run.is_measured:
        return None
    if run.task and not (run.task in MODALITIES.names() and diagnosis_of(run.task)):
        return None
    if receipt and "plan" in receipt and not Plan.model_validate(receipt["plan"]).model.is_diagnosable:
        return None
    return f"modelassay diagnose {run.id}"


def has_layers(model: Model) -> bool:
    """Whether `compare --layers` takes it."""
    if not (model.framework.has_runtime and isinstance(RUNTIMES[model.framework.name], Walkable)):
        return False
    return not (model.generates or MODALITIES[model.task].needs_language_model)


def layers_command(baseline: StoredPlan, run: StoredPlan) -> str | None:
    """For two runs, each as its id and its plan. None unless their models differ, and can be compared."""
    (old_id, old), (new_id, new) = baseline, run
    forms = [
        (each.weights.digest, each.model.model, each.model.precision, each.environment) for each in (old, new)
    ]
    if forms[0] == forms[1] or not (has_layers(old.model) and has_layers(new.model)):
        return None
    return f"modelassay compare {old_id} {new_id} --layers"


def trace_command(run_id: str) -> str:
    return f"modelassay trace {run_id} --level layer"


def retry_command(run: Run) -> str:
    """Of a run that failed after its plan was frozen."""
    if run.purpose == "trace":
        return trace_command(run.parent or run.id)
    if run.purpose == "diagnosis":
        return f"modelassay diagnose {run.parent or run.id}"
    return f"modelassay resume {run.id}"
