"""Gathering what a report of runs shows."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations

from modelassay.analysis.comparing.comparison import Group, comparable, compare
from modelassay.analysis.comparing.next_tokens import TOPIC, NextTokenComparison
from modelassay.analysis.reporting.document import Document
from modelassay.analysis.reporting.report import report
from modelassay.analysis.reporting.wrong_samples import Inputs
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.samples import class_names, label_file, sample_content
from modelassay.store.profile_records import Profile
from modelassay.store.records import Prediction, Run
from modelassay.store.store import Store
from modelassay.tasks.common.views import view_of
from modelassay.workspace import Workspace

MAX_PEERS = 11


def spooled_predictions(store: Store, run: Run) -> list[Prediction]:
    """With the bulk of each answer on disk."""
    return store.predictions(run.id, view_of(run.task).bulky_keys)


def _inputs(workspace: Workspace, store: Store, run: Run) -> Inputs:
    context = RunContext(workspace, store, run.id)
    return Inputs(class_names(context), partial(sample_content, context), partial(label_file, context))


def _next_tokens(workspace: Workspace, store: Store, groups: Sequence[Group]) -> list[NextTokenComparison]:
    """Those that `run` and `compare` have worked out. A report runs no model."""
    cache = RunContext(workspace, store, groups[0].runs[0].id).cache
    return [
        NextTokenComparison.noted(baseline.id, run.id, known)
        for group in groups
        for baseline, run in permutations(group.runs, 2)
        if (known := cache.recall(TOPIC, [baseline.id, run.id]))
    ]


def report_beside(
    workspace: Workspace,
    store: Store,
    run: Run,
    predictions: Sequence[Prediction],
    peers: Sequence[Run],
    profiles: Mapping[str, Profile],
    *,
    is_paired: bool = True,
) -> Document:
    """Of one run, compared with its peers. Unless `is_paired`, their predictions are not read."""
    alike = comparable([run, *peers])[0]
    by_id = {each.id: each for each in alike}

    def read(run_id: str) -> Sequence[Prediction]:
        return predictions if run_id == run.id else spooled_predictions(store, by_id[run_id])

    groups = compare(alike, read) if is_paired else [Group(alike, [])]
    inputs, own = {run.id: _inputs(workspace, store, run)}, {run.id: predictions}
    return report(store, groups, inputs, own, profiles, _next_tokens(workspace, store, groups))


def report_of(workspace: Workspace, store: Store, runs: Sequence[Run]) -> Document:
    """Of several runs, each in full; or of one beside its peers of today."""
    predictions = {run.id: spooled_predictions(store, run) for run in runs}
    if len(runs) == 1:
        run, peers = runs[0], store.peers(runs[0], MAX_PEERS)
        return report_beside(workspace, store, run, predictions[run.id], peers, store.profiles([run, *peers]))
    inputs = {run.id: _inputs(workspace, store, run) for run in runs}
    groups, profiles = compare(runs, predictions.__getitem__), store.profiles(runs)
    return report(store, groups, inputs, predictions, profiles, _next_tokens(workspace, store, groups))
