"""`run`."""

import shlex
from argparse import Namespace
from collections.abc import Mapping, Sequence

from modelassay.analysis.claims import is_refuted
from modelassay.analysis.comparing.next_tokens import next_token_blocks
from modelassay.analysis.comparing.ranking import Ranking, answer
from modelassay.analysis.comparing.speeds import speeds_table
from modelassay.analysis.reporting.document import Note
from modelassay.analysis.reporting.report import comparison_blocks, warnings_note
from modelassay.analysis.reporting.run_names import run_label
from modelassay.analysis.summary import from_summary, summarize
from modelassay.cli.drafting import save_folder
from modelassay.cli.main import BAD_INPUT, REFUTED, RUN_FAILED
from modelassay.cli.output import print_blocks, print_json, run_blocks
from modelassay.cli.results import open_workspace
from modelassay.comparison.side_by_side import side_by_side
from modelassay.errors import InputError
from modelassay.pipeline.context import RunContext
from modelassay.protocols import Json
from modelassay.server.dispatch import Order, evaluate, is_elsewhere, orders_for
from modelassay.spec.options import RunOptions
from modelassay.spec.settings import Settings
from modelassay.store.records import Run
from modelassay.store.store import Store
from modelassay.workspace import Workspace


def run(arguments: Namespace) -> int:
    options, workspace = RunOptions.from_flags(vars(arguments)), Workspace.from_environment()
    if arguments.budget and ("single-stream" not in options.scenarios or options.mode == "accuracy"):
        raise InputError("a budget limits single-stream latencies; leave out --scenario and --mode")
    orders, resolved = orders_for(arguments.models, options, workspace)
    if arguments.save:
        resolved.require_savable(save_folder(arguments))
    if len(orders) == 1 and not arguments.budget:
        status = _one(orders[0], arguments, workspace)
    else:
        status = _several(orders, arguments, workspace)
    # Only drafts that have been seen to work.
    if arguments.save and status in (0, REFUTED):
        resolved.save(save_folder(arguments))
    return status


def _one(order: Order, arguments: Namespace, workspace: Workspace) -> int:
    summary = evaluate(order, workspace, airflow=arguments.airflow)
    if is_elsewhere(order, airflow=arguments.airflow):
        # The id of a run that another Airflow has stored means nothing here.
        return _show(summary, order.settings, arguments, _diagnose_command(order, arguments))
    receipt = Store(workspace.database_url()).receipt(summary["run"]) if summary["claims"] else None
    return _show(summary, order.settings, arguments, receipt=receipt)


def resume(arguments: Namespace) -> int:
    # Imported on use: it brings the regression rules, which `run` doesn't need.
    from modelassay.runs import resuming

    workspace, store = open_workspace()
    context = RunContext(workspace, store, store.find(arguments.run).id)
    resuming.resume(context)
    summary = summarize(store.run(context.id), workspace)
    return _show(summary, context.plan.settings, arguments, receipt=store.receipt(context.id))


def _show(
    summary: Json,
    settings: Settings,
    arguments: Namespace,
    diagnose: str | None = None,
    receipt: Mapping[str, Json] | None = None,
) -> int:
    result = from_summary(summary)
    if arguments.json:
        print_json(summary)
    else:
        named = {"LoadGen's logs": summary["mlperf"], "Report": summary["report"]}
        if settings.trace_passes:
            named["Trace"] = summary["trace"]
        files = "\n".join(f"{name}: {path}" for name, path in named.items() if path)
        print_blocks(
            *run_blocks(result, diagnose, is_traced=settings.has_trace_stage, receipt=receipt), files
        )
    return REFUTED if arguments.strict and is_refuted(result) else 0


def _diagnose_command(order: Order, arguments: Namespace) -> str:
    """For the same manifests and samples."""
    flags: list[tuple[str, object]] = [("manifests", folder) for folder in order.folders]
    flags += [*order.references.items(), ("sample", arguments.sample), ("seed", arguments.seed)]
    words = [word for name, value in flags if value for word in (f"--{name}", str(value))]
    if arguments.airflow:
        words.append("--airflow")
    return shlex.join(["modelassay", "diagnose", order.model, *words])


def _several(orders: Sequence[Order], arguments: Namespace, workspace: Workspace) -> int:
    found = side_by_side(orders, arguments.budget, workspace, airflow=arguments.airflow)
    if arguments.json:
        print_json(found.to_json(workspace))
    else:
        print_blocks(
            warnings_note(found.runs),
            *(
                Note([f"{run_label(each, found.runs)}:", *each.opening])
                for each in found.runs
                if each.opening
            ),
            *comparison_blocks(found.groups, {}),
            *next_token_blocks(found.runs, found.next_tokens),
            speeds_table(found.runs, found.speeds),
            "\n".join(line for each in found.runs for line in _remarks(each)),
            _choice_text(found.ranking) if found.ranking else None,
            "\n".join(f"{name} failed: {error}" for name, error in found.failures),
            f"Report: {found.report}" if found.report else None,
        )
    if found.failures:
        return BAD_INPUT if all(isinstance(error, InputError) for _, error in found.failures) else RUN_FAILED
    is_unmet = arguments.budget and not (found.ranking and found.ranking.within)
    return REFUTED if arguments.strict and (is_unmet or any(map(is_refuted, found.runs))) else 0


def _remarks(result: Run) -> list[str]:
    return [f"{result.model}: {line}" for line in result.remarks]


def _choice_text(choice: Ranking) -> str:
    budget = " and ".join(f"{key}={limit:g}" for key, limit in choice.limits.items())
    return "\n".join(answer(choice, f"{budget}, end to end"))
