"""Running a DAG through Airflow's REST API."""

import logging
import os
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import requests

from modelassay.errors import InputError, RunError, TransientError
from modelassay.launchers.machine import sleep_through_timing
from modelassay.protocols import Json
from modelassay.retrying import OUTAGE_S, TRANSIENT_STATUSES, with_retries
from modelassay.server.dag_ids import evaluation_dag_id, sweep_dag_id
from modelassay.server.xcoms import ERROR_XCOM, RESULT_XCOM, SUMMARY_XCOM, read_xcom

log = logging.getLogger(__name__)

POLL_S = 1.0
_QUICK_POLL_S, _QUICK_POLLS = 0.1, 30
DAG_DEADLINE_S = 60
_QUEUE_LOOK_S = 60
# On SQLite, two requests that write can block each other in the API server until one fails with this reason.
# It has then changed nothing, so even a trigger may be sent again.
_ROLLED_BACK, _TRIES = '"Database error"', 3
# A reply holds one page.
_LATEST_BEGUN = "state=running&state=deferred&state=success&order_by=-start_date"


class AirflowClient:
    def __init__(
        self,
        url: str,
        *,
        login: tuple[str, str] | None = None,
        token: str | None = None,
        dag_deadline_s: float = DAG_DEADLINE_S,
    ) -> None:
        """`dag_deadline_s` is how long a DAG may take to appear."""
        self._dag_deadline_s = dag_deadline_s
        self.url = url.rstrip("/")
        self._login = login
        self._token = token
        # The steps of each DAG run that the user has been told of.
        self._announced: dict[str, set[str]] = {}
        self._session = requests.Session()
        # A proxy can't reach this machine's loopback.
        self._session.trust_env = urlsplit(url).hostname not in ("127.0.0.1", "localhost")

    def _send(self, method: str, path: str, body: object = None) -> requests.Response:
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        for _ in range(_TRIES):
            try:
                # With `auth` given, requests doesn't replace the token by a login from ~/.netrc.
                reply = self._session.request(
                    method, self.url + path, json=body, headers=headers, auth=lambda r: r, timeout=60
                )
            except requests.RequestException as error:
                raise TransientError(
                    f"Airflow doesn't answer at {self.url} ({type(error).__name__}); see that it is running"
                ) from None
            if not (reply.status_code == 500 and _ROLLED_BACK in reply.text):
                break
        return reply

    def _log_in(self) -> None:
        assert self._login
        self._token = None
        reply = self._send("POST", "/auth/token", {"username": self._login[0], "password": self._login[1]})
        if reply.status_code in TRANSIENT_STATUSES:
            raise TransientError(f"Airflow at {self.url} answered {reply.status_code}")
        if not reply.ok:
            raise InputError(
                f"Airflow at {self.url} refused the login of {self._login[0]} ({reply.status_code})"
            )
        self._token = reply.json()["access_token"]

    def call(self, method: str, path: str, body: object = None) -> Any:
        """The reply of a route under /api/v2, or None if what it names doesn't exist."""
        if self._login and not self._token:
            self._log_in()
        reply = self._send(method, f"/api/v2{path}", body)
        if reply.status_code in (401, 403) and self._login:
            self._log_in()
            reply = self._send(method, f"/api/v2{path}", body)
        if reply.status_code == 404:
            return None
        if reply.status_code == 401:
            raise InputError(
                f"Airflow at {self.url} wants a login; put USER:PASSWORD@ before the host in "
                "MODELASSAY_AIRFLOW_URL, or a valid token in MODELASSAY_AIRFLOW_TOKEN"
            )
        if not reply.ok:
            failure = (
                TransientError
                if reply.status_code in TRANSIENT_STATUSES or reply.status_code >= 500
                else InputError
            )
            raise failure(f"Airflow at {self.url} answered {reply.status_code}: {reply.text[:500]}")
        try:
            return reply.json()
        except ValueError:
            raise InputError(
                f"{self.url} is not Airflow 3's API server; check MODELASSAY_AIRFLOW_URL"
            ) from None

    def evaluate(self, model: str, target: str, parameters: Mapping[str, object]) -> Json:
        """Run the pair's DAG, and return the run's summary."""
        return self.run_dag(evaluation_dag_id(model, target), parameters, model, "analyze", RESULT_XCOM)

    def sweep(self, reference: str, only_failed: bool) -> Json:
        """Run the sweep's own DAG; or the general one, since unpausing would start a schedule."""
        own = self.call("GET", f"/dags/{quote(sweep_dag_id(reference), safe='')}")
        name = reference if own and not (own["is_paused"] or own["is_stale"]) else None
        parameters = {"only_failed": only_failed, "sweep": None if name else reference}
        return self.run_dag(sweep_dag_id(name), parameters, reference, "report", SUMMARY_XCOM)

    def run_dag(self, dag: str, parameters: Mapping[str, object], title: str, task_id: str, key: str) -> Json:
        """Return what a task left under the key."""
        path = self.trigger(dag, parameters)
        try:
            self.follow(title, path, last=task_id)
        except KeyboardInterrupt:
            self.stop(path)
            raise
        return self.result(dag, title, path, task_id, key)

    def trigger(self, dag: str, parameters: Mapping[str, object], dag_run_id: str | None = None) -> str:
        """Return the DAG run's path in the API."""
        dag_id = quote(dag, safe="")
        self._await_dag(dag_id)
        conf = {name: value for name, value in parameters.items() if value is not None}
        body = {"dag_run_id": dag_run_id, "logical_date": None, "conf": conf}
        if not (triggered := self.call("POST", f"/dags/{dag_id}/dagRuns", body)):
            raise RunError(f"{dag_id} was removed from Airflow just now; check its manifests")
        return f"/dags/{dag_id}/dagRuns/{quote(triggered['dag_run_id'], safe='')}"

    def stop(self, path: str) -> None:
        self.call("PATCH", path, {"state": "failed"})

    def result(self, dag_id: str, title: str, path: str, task_id: str, key: str) -> Json:
        """Of a DAG run that has ended."""
        if summary := read_xcom(self._await, path, task_id, key):
            return summary
        for task in self._of_run(title, f"{path}/taskInstances?state=failed")["task_instances"]:
            if error := read_xcom(self._await, path, task["task_id"], ERROR_XCOM, task["map_index"]):
                failure = InputError if error["bad_input"] else RunError
                raise failure(f"{dag_id} failed in {task['task_id']}: {error['message']}")
        page = self.url + path.replace("/dagRuns/", "/runs/")
        raise RunError(f"{dag_id} ended with no result and no message; see its logs at {page}")

    def _await(self, path: str) -> Any:
        """The DAG run goes on while the API server restarts, and so does the wait for it."""
        return with_retries(lambda: self.call("GET", path), OUTAGE_S)

    def _of_run(self, title: str, path: str) -> Any:
        if (reply := self._await(path)) is None:
            raise RunError(f"the DAG run of {title} was deleted")
        return reply

    def _await_dag(self, dag_id: str) -> None:
        deadline = time.monotonic() + self._dag_deadline_s
        while not (dag := self.call("GET", f"/dags/{dag_id}")) or dag["is_stale"]:
            if time.monotonic() >= deadline:
                raise InputError(
                    f"Airflow at {self.url} has no DAG {dag_id}; "
                    "see that its manifests hold the model and the target, and that the two suit each other"
                )
            time.sleep(POLL_S / 4)
        if dag["is_paused"]:
            raise InputError(f"{dag_id} is paused; unpause it at {self.url}/dags/{dag_id}")

    def follow(self, title: str, path: str, *, last: str, is_end: bool = True) -> None:
        """To the DAG run's end. Unless `is_end`, only until the task `last` has succeeded."""
        announced = self._announced.setdefault(path, set())
        looked_at_queue, quick_polls = time.monotonic(), _QUICK_POLLS
        while True:
            if time.monotonic() - looked_at_queue > _QUEUE_LOOK_S:
                looked_at_queue = time.monotonic()
                self._announce_queued(title, path, announced)
            tasks = self._of_run(title, f"{path}/taskInstances?{_LATEST_BEGUN}")["task_instances"]
            for task in sorted(
                (each for each in tasks if each["start_date"]), key=lambda each: each["start_date"]
            ):
                # A sweep's cells have names. Other mapped tasks have only numbers.
                cell = task["rendered_map_index"] if task["task_id"] == "evaluate" else ""
                step = f"{task['task_id']} {cell or ''}".strip()
                is_named = not (cell or "").isdecimal()
                if is_named and step not in announced:
                    announced.add(step)
                    log.info("%s: %s", title, step)
            states = {each["task_id"]: each["state"] for each in tasks}
            if not is_end and states.get(last) == "success":
                return
            if self._of_run(title, path)["state"] in ("success", "failed"):
                return
            # Each request takes a little from a model on this machine, so only the end is watched closely.
            is_near_end = last in states and quick_polls > 0
            quick_polls -= is_near_end
            sleep_through_timing(_QUICK_POLL_S if is_near_end else POLL_S, 30)

    def _announce_queued(self, title: str, path: str, announced: set[str]) -> None:
        """Nothing gives up on a task whose queue has no worker, so the user must hear of the wait."""
        for task in self._of_run(title, f"{path}/taskInstances?state=queued")["task_instances"]:
            wait = f"{task['task_id']} waits for a worker of the queue {task['queue']}"
            if wait not in announced:
                announced.add(wait)
                log.info("%s: %s", title, wait)


def configured_airflow(url: str) -> AirflowClient:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("MODELASSAY_AIRFLOW_URL must look like https://USER:PASSWORD@HOST")
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return AirflowClient(
        address, login=login, token=os.environ.get("MODELASSAY_AIRFLOW_TOKEN"), dag_deadline_s=0
    )
