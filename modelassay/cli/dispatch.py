"""Where an evaluation runs: in this process, in the workspace's Airflow, or in one that exists elsewhere."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from modelassay.errors import InputError
from modelassay.pipeline.local import run_locally
from modelassay.pipeline.results import summarize
from modelassay.protocols import Json
from modelassay.spec.catalog import SHIPPED, SUFFIXES, Entry, user_folders
from modelassay.spec.model import Model
from modelassay.spec.origins import model_entry
from modelassay.spec.request import DEFAULT_TARGET, Request
from modelassay.spec.settings import Settings
from modelassay.workspace import Workspace

URL_VARIABLE = "MODELASSAY_AIRFLOW_URL"


@dataclass(frozen=True)
class Order:
    """An evaluation as the user names it."""

    folders: Sequence[str | os.PathLike[str]]
    model: str
    settings: Settings
    # The dataset, the stack and the target, where they are named.
    references: Mapping[str, str | None]

    def look_up(self) -> Request:
        return Request.look_up(self.folders, self.model, self.settings, **self.references)  # type: ignore[arg-type]

    def entry(self) -> Entry[Model]:
        return model_entry(self.folders, self.model, self.files)

    @property
    def files(self) -> list[Path]:
        named = (self.model, *self.references.values())
        return [Path(each).resolve() for each in named if each and each.lower().endswith(SUFFIXES)]


def evaluate(order: Order, workspace: Workspace, *, airflow: bool = False) -> Json:
    """Return the run's summary. A target that needs Airflow gets it unasked."""
    if airflow and os.environ.get(URL_VARIABLE):
        return _elsewhere(order)
    request = order.look_up()
    if not (airflow or request.target.in_containers or request.target.queue):
        return summarize(run_locally(request, workspace, entry=order.entry()), workspace)
    if os.environ.get(URL_VARIABLE):
        return _elsewhere(order)
    if request.target.queue:
        raise InputError(
            f"{request.target.name} is served by the workers of the queue {request.target.queue}; "
            f"name their Airflow in {URL_VARIABLE}"
        )
    return _in_workspace(order, request, workspace)


def diagnose(order: Order, workspace: Workspace, *, sensitivity: bool, airflow: bool) -> Json:
    from modelassay.pipeline.diagnosis import diagnose_directly

    return diagnose_directly(order.look_up(), order.entry(), sensitivity, workspace)


def _elsewhere(order: Order) -> Json:
    """By name, and with that Airflow's manifests, which need not be on this machine."""
    from modelassay.cli.airflow_client import configured_airflow

    for file in order.files:
        raise InputError(f"Airflow knows manifests by name; put {file.name} in a folder that it reads")
    model, _, version = order.model.partition("@")
    references = dict(order.references)
    target = references.pop("target", None) or DEFAULT_TARGET
    parameters = {"version": version or None, **references, **order.settings.as_parameters()}
    return configured_airflow(os.environ[URL_VARIABLE]).evaluate(model, target, parameters)


def _in_workspace(order: Order, request: Request, workspace: Workspace) -> Json:
    from modelassay.cli.airflow_server import airflow_for

    folders = [*order.files, *user_folders(order.folders), SHIPPED]
    running = workspace.running_server()
    _require_same_manifests(
        request, [*filter(Path.exists, map(Path, running.manifests)), SHIPPED] if running else folders
    )
    named = {kind: getattr(request, kind) for kind in ("dataset", "stack") if order.references.get(kind)}
    parameters: dict[str, object] = {kind: f"{each.name}@{each.version}" for kind, each in named.items()}
    parameters |= {"version": request.model.version, **request.settings.as_parameters()}
    with airflow_for(workspace, folders) as (client, _):
        return client.evaluate(request.model.name, request.target.name, parameters)


def _require_same_manifests(request: Request, folders: Sequence[Path]) -> None:
    """Airflow looks the names up again, and must not evaluate another model that has the same name."""
    model, dataset, stack = (
        f"{each.name}@{each.version}" for each in (request.model, request.dataset, request.stack)
    )
    try:
        found = Request.look_up(
            folders, model, request.settings, dataset=dataset, stack=stack, target=request.target.name
        )
    except InputError:
        found = None
    if found != request:
        raise InputError(
            f"Airflow reads other manifests under these names, from {', '.join(map(str, folders))}; "
            "move yours there, or stop `modelassay up` and try again"
        )
