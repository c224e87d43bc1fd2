"""`runs`, `show`, `compare`, `report` and `trace`.

Each imports its feature on use, so that `runs` is quick.
"""

import logging
import os
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from modelassay.analysis import failures
from modelassay.analysis.reporting import run_tables
from modelassay.analysis.reporting.report import (
    comparison_blocks,
    receipt_blocks,
    trace_blocks,
    warnings_note,
)
from modelassay.analysis.reporting.run_names import run_labels
from modelassay.analysis.summary import TRACE_FILE, summarize
from modelassay.analysis.thresholds import threshold_blocks
from modelassay.cli.output import print_blocks, print_json, run_blocks
from modelassay.cli.output_files import Kind, OutputFile
from modelassay.errors import InputError
from modelassay.files import write_atomically
from modelassay.launchers.machine import machine
from modelassay.store.records import Run
from modelassay.store.store import Store
from modelassay.store.tags import tagged
from modelassay.workspace import Workspace

log = logging.getLogger(__name__)


def open_workspace() -> tuple[Workspace, Store]:
    workspace = Workspace.from_environment()
    url = workspace.database_url()
    if url == workspace.embedded_database_url and workspace.postgres_home.exists():
        log.info(
            "This workspace also has runs in PostgreSQL, which can be read while `modelassay up "
            "--postgres` runs."
        )
    return workspace, Store(url)


def runs(arguments: Namespace) -> int:
    workspace, store = open_workspace()
    found = tagged(store, arguments.tag).runs(
        arguments.limit, model=arguments.model, dataset=arguments.dataset, target=arguments.target
    )
    if arguments.json:
        print_json({"runs": [summarize(run, workspace) for run in found]})
    elif found:
        print_blocks(run_tables.history_table(found))
    elif store.runs(1):
        print_blocks("No run has these names or this tag. `modelassay runs` with no option lists the others.")
    else:
        print_blocks("No runs. `modelassay run resnet-50-onnx` makes one.")
    return 0


def show(arguments: Namespace) -> int:
    from modelassay.runs import reading

    workspace, store = open_workspace()
    run = store.find(arguments.run)
    found = reading.read_run(run, arguments.by, workspace, store, arguments.threshold)
    if arguments.json:
        print_json(found.to_json(workspace))
    elif found.slices or arguments.threshold:
        sliced = (block for each in found.slices.items() for block in failures.slice_blocks(*each))
        print_blocks(*sliced, *threshold_blocks(found.thresholds if arguments.threshold else ()))
    else:
        blocks = [
            *run_blocks(found.run, is_traced=bool(found.profile), receipt=found.receipt),
            *failures.failure_blocks(run, found.predictions, found.class_names),
        ]
        blocks += threshold_blocks(found.thresholds)
        if found.profile:
            blocks += trace_blocks(found.profile, 2)
        summary = summarize(run, workspace)
        files = "\n".join(f"{name.title()}: {summary[name]}" for name in ("report", "trace") if summary[name])
        print_blocks(*blocks, *receipt_blocks(run, found.receipt, 2), files)
    return 0


def compare(arguments: Namespace) -> int:
    from modelassay.analysis.comparing.explanation import differences_block, explanation_blocks
    from modelassay.analysis.comparing.next_tokens import next_token_blocks
    from modelassay.comparison import compare as comparing
    from modelassay.spec.options import DataOptions

    workspace, store = open_workspace()
    if arguments.layers:
        return _compare_layers(arguments, workspace, store)
    if DataOptions.from_flags(vars(arguments)) != DataOptions():
        raise InputError("--dataset and the other flags about data are for --layers; a run has its own")
    found = comparing.compare(arguments.runs, workspace, store, with_steps=not arguments.no_steps)
    if arguments.json:
        print_json(found.to_json(workspace))
        return 0
    labels = run_labels(found.runs)
    blocks = [warnings_note(found.runs), *comparison_blocks(found.groups, found.profiles)]
    blocks += next_token_blocks(found.runs, found.next_tokens)
    for each in (each for group in found.groups for each in group.pairings):
        sides = labels[each.baseline.id], labels[each.run.id]
        if len(found.runs) > 2:
            blocks.append(f"{sides[1]} against {sides[0]}:")
        blocks += explanation_blocks(found.explanations[each.run.id], sides, found.namers[each.baseline.id])
    for run_id, differences in found.unpaired.items():
        blocks.append(differences_block(differences, (labels[found.runs[0].id], labels[run_id])))
    print_blocks(*blocks)
    return 0


def _compare_layers(arguments: Namespace, workspace: Workspace, store: Store) -> int:
    from modelassay.analysis.comparing.layer_report import subject, summary_blocks
    from modelassay.comparison.layers import compare_layers
    from modelassay.spec.options import DataOptions

    found = compare_layers(arguments.runs, DataOptions.from_flags(vars(arguments)), workspace, store)
    if arguments.json:
        print_json(found.to_json())
    else:
        print_blocks(subject(found), *summary_blocks(found), f"The chart, and every layer: {found.file}")
    return 0


def report(arguments: Namespace) -> int:
    from modelassay.comparison.compare import scored_runs
    from modelassay.runs import reading

    workspace, store = open_workspace()
    chosen = scored_runs(store, arguments.runs) or store.runs(1, status="done")
    file, text = reading.report(chosen, workspace, store, is_html=arguments.format == "html")
    return _write(arguments, arguments.format, file, text, chosen)


def trace(arguments: Namespace) -> int:
    from modelassay.analysis.tracing.trace_formats import chrome_trace, otlp_trace
    from modelassay.pipeline.context import OTLP_FILE
    from modelassay.reproduction.follow_ups import run_to_follow
    from modelassay.reproduction.tracing import trace_run

    workspace, store = open_workspace()
    run = run_to_follow(workspace, store, arguments.run)
    if arguments.level:
        log.info("%s", "\n".join(trace_run(run, arguments.level)["findings"]))
    with machine(alone=False):
        if not (tracks := run.tracks()):
            raise InputError(f"no spans of the run {run.id} are within reach; use the workspace that ran it")
        write, name = (chrome_trace, TRACE_FILE) if arguments.format == "chrome" else (otlp_trace, OTLP_FILE)
        file = workspace.run_folder(run.id) / name
        return _write(arguments, "trace", file, write(run.id, tracks), [store.run(run.id)])


def _write_in_workspace(file: Path, content: str | Iterable[bytes]) -> None:
    """In a read-only one, the copy that is there will do."""
    if os.access(next(filter(Path.exists, file.parents)), os.W_OK):
        write_atomically(file, content)
    elif not file.exists():
        raise InputError("the workspace is read-only; name a file to write with --out")


def _write(
    arguments: Namespace, kind: Kind, default: Path, content: str | Iterable[bytes], chosen: Sequence[Run]
) -> int:
    if arguments.out:
        (out := OutputFile(arguments.out, kind)).write(content)
        if out.is_stdout and not arguments.json:
            return 0
    else:
        _write_in_workspace(default, content)
    file = (arguments.out or default).absolute()
    if arguments.json:
        print_json({"trace" if kind == "trace" else "report": str(file), "runs": [run.id for run in chosen]})
    else:
        print(file)
    return 0
