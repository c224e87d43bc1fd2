import json
from contextlib import nullcontext

import pytest

from modelassay import retrying
from modelassay.errors import RunError, TransientError
from modelassay.server.airflow_client import AirflowClient
from support.web import serving

REPLY = {"is_stale": False, "is_paused": False, "dag_run_id": "1", "task_instances": [], "state": "success"}


def evaluate(faults):
    """Against an API that answers the requests after the trigger with these statuses first."""
    triggers = []

    def answer(request):
        status = faults.pop(0) if triggers and faults else 200
        triggers.extend([request.path] * (request.command == "POST"))
        return status, json.dumps(REPLY | {"value": {"run": "r"}}).encode()

    with serving(answer) as url:
        return AirflowClient(url).evaluate("m", "t", {}), len(triggers)


def test_the_wait_for_a_dag_run_outlasts_a_restart_of_the_api_server(monkeypatch):
    monkeypatch.setattr(retrying, "sleep", lambda _: None)
    assert evaluate([502, 200, 503, 429, 200, 500]) == ({"run": "r"}, 1)


def test_a_dag_run_that_is_deleted_between_two_requests_is_called_that():
    with pytest.raises(RunError, match="was deleted"):
        evaluate([200, 404])


@pytest.mark.parametrize(
    ("reasons", "sent", "is_stopped"),
    [(["Database error"] * 2, 3, True), (["Database error"] * 9, 3, False), (["another"], 1, False)],
)
def test_only_a_request_that_was_rolled_back_is_sent_again(reasons, sent, is_stopped):
    replies, seen = iter(reasons), []

    def answer(request):
        seen.append(request.command)
        reason = next(replies, None)
        return 500 if reason else 200, json.dumps({"detail": {"reason": reason}}).encode()

    with serving(answer) as url, nullcontext() if is_stopped else pytest.raises(TransientError):
        AirflowClient(url).stop("/dags/d/dagRuns/1")
    assert seen == ["PATCH"] * sent
