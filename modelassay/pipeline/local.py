"""The stages in order, in this process: a quick check needs no server."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from modelassay.pipeline import stages
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.launchers.base import Launcher
from modelassay.pipeline.launchers.local import LocalLauncher
from modelassay.spec.catalog import Entry
from modelassay.spec.model import Model
from modelassay.spec.request import Request
from modelassay.store.database import ConnectionLost
from modelassay.store.records import Run
from modelassay.store.store import Store
from modelassay.workspace import Workspace

log = logging.getLogger(__name__)

_TRIES = 3


def run_locally(
    request: Request, workspace: Workspace, origin: str | None = None, *, entry: Entry[Model] | None = None
) -> Run:
    store = Store(workspace.database_url())
    run = RunContext(workspace, store, store.begin_run(request, origin))
    with closing(store.attendance):
        run_stages(run, LocalLauncher(), request, entry)
    return store.run(run.id)


def run_stages(
    run: RunContext, launcher: Launcher, request: Request | None = None, entry: Entry[Model] | None = None
) -> None:
    """Those that it has not finished. One that loses the database under its hands is run again."""
    for tries_left in reversed(range(_TRIES)):
        try:
            stages.provision(run, request, entry)
            infer_all(run, stages.fetch(run), launcher)
            stages.score(run)
            stages.measure(run, launcher)
            stages.trace(run, launcher)
            stages.analyze(run)
            return
        except ConnectionLost as error:
            if not tries_left:
                raise
            log.warning("%s. Going on once it is back.", error)


@contextmanager
def passing_run(request: Request, workspace: Workspace) -> Iterator[RunContext]:
    """For work in which nothing is scored, and which is therefore no run for the workspace's store."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(f"sqlite:///{folder}/passing.db")
        run = RunContext(workspace, store, store.begin_run(request))
        try:
            yield run
        finally:
            shutil.rmtree(workspace.run_folder(run.id), ignore_errors=True)


def infer_all(run: RunContext, slots: Sequence[int], launcher: Launcher | None = None) -> None:
    """Side by side on a local target. Only its launcher can end the others when one fails."""
    if launcher and run.plan.target.in_containers:
        for slot in slots:
            stages.infer(run, slot, launcher)
        return
    first, *others = slots
    # Stored again on the way out, over the errors of the slots that were stopped for it.
    with (
        run.storing_failure("infer"),
        ThreadPoolExecutor(len(others) or 1) as pool,
        closing(LocalLauncher()) as local,
    ):
        beside = pool.map(partial(stages.infer, run, launcher=local), others)
        # In this thread, where an interrupt arrives.
        stages.infer(run, first, local)
        list(beside)
