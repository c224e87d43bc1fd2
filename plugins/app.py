"""Serves a DAG run's stored report to those who may see that DAG run."""

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import resolve_user_from_token
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, PlainTextResponse

from modelassay.errors import ModelassayError
from modelassay.store.diagnoses import Diagnoses
from modelassay.store.store import Store
from modelassay.store.sweeps import Sweeps
from modelassay.workspace import Workspace

# Pages share Airflow's origin and so its login: no script may run in them.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}


def create_app() -> FastAPI:
    # Airflow guards nothing that a plugin mounts, so there is one route, and it checks for itself.
    app = FastAPI(openapi_url=None)
    app.add_api_route("/report", _report)
    return app


async def _report(request: Request, dag: str, run: str) -> Response:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    user = await resolve_user_from_token(
        token if scheme.lower() == "bearer" else request.cookies.get("_token")
    )
    details = DagDetails(id=dag)
    if not get_auth_manager().is_authorized_dag(
        method="GET", access_entity=DagAccessEntity.RUN, details=details, user=user
    ):
        raise HTTPException(403, "You may not see this DAG's runs.")
    # Airflow's UI puts a run's id into the address unescaped, which turns its "+00:00" into " 00:00".
    return await run_in_threadpool(_page, [f"{dag}/{run}", f"{dag}/{run.replace(' ', '+')}"])


def _page(origins: list[str]) -> Response:
    try:
        store = Store(Workspace.from_environment().database_url())
        found = next((run for origin in origins for run in store.runs(1, origin=origin)), None)
        sweep_id = next(filter(None, (Sweeps(store).latest(origin=origin) for origin in origins)), None)
        html = store.report(found.id) if found else sweep_id and Sweeps(store).report(sweep_id)
        html = next(filter(None, map(Diagnoses(store).page, origins)), None) or html
    except ModelassayError as error:
        return PlainTextResponse(str(error), 503, _HEADERS)
    if html:
        return HTMLResponse(html, headers=_HEADERS)
    if found and found.error:
        return PlainTextResponse(f"The run {found.id} failed in {found.error}", 404, _HEADERS)
    waiting = {"Refresh": "5"} if found or sweep_id else {}
    return PlainTextResponse(
        "There is no report yet. A modelassay DAG writes one in its last task.", 404, _HEADERS | waiting
    )
