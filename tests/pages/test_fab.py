"""Rights for each DAG, under the real FAB auth manager, behind a prefix."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
import requests

from modelassay.store.store import Store
from modelassay.store.watch import Watch
from support.pages import every_route, write_results
from support.parts import ROOT
from support.targets import eventually
from testbed.host import free_ports

pytestmark = [pytest.mark.slow, pytest.mark.long]

PUBLIC, SECRET = (f"modelassay.{name}__local-cpu" for name in ("public", "secret"))
USERS = f"""
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder
with get_application_builder() as builder:
    manager = builder.sm
    manager.sync_roles()
    reads = ["DAG:{PUBLIC}", "DAG Runs", "Website", "Plugins"]
    rights = [*(("can_read", each) for each in reads), ("can_edit", reads[0]), ("can_create", "DAG Runs")]
    manager.bulk_sync_roles([{{"role": "Team", "perms": rights}}])
    for role in ("Team", "Viewer"):
        assert manager.add_user(role, role, role, f"{{role}}@localhost", manager.find_role(role), "word")
"""


@pytest.fixture
def airflow(tmp_path):
    """Its address, and the runs."""
    (manifests := tmp_path / "manifests").mkdir()
    runs, [port] = write_results(manifests), free_ports(1)
    url = f"http://127.0.0.1:{port}/team/airflow"
    shutil.copytree(ROOT / "dags", tmp_path / "dags")
    environment = os.environ | {
        "MODELASSAY_MANIFESTS": str(manifests),
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "0",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__API__BASE_URL": url,
    }
    command = [sys.executable, "-m", "airflow"]
    for step in (
        [*command, "db", "migrate"],
        [*command, "dags", "reserialize"],
        [sys.executable, "-c", USERS],
    ):
        subprocess.run(step, env=environment, check=True)

    def answers():
        with suppress(requests.ConnectionError), session() as stranger:
            return stranger.get(f"{url}/api/v2/version").ok

    serving = [*command, "api-server", "--host", "127.0.0.1", "--port", str(port), "--apps", "core"]
    with subprocess.Popen(serving, env=environment) as server:
        try:
            eventually(answers, 300)
            yield url, runs
        finally:
            server.terminate()


def session(url=None, user=None):
    made = requests.Session()
    made.trust_env = False
    if user:
        reply = made.post(f"{url}/auth/token", json={"username": user, "password": "word"})
        made.headers["Authorization"] = f"Bearer {reply.json()['access_token']}"
    return made


def test_a_user_sees_and_starts_only_what_their_dags_allow(airflow, workspace):
    url, runs = airflow
    root, team, viewer = f"{url}/modelassay/", session(url, "Team"), session(url, "Viewer")
    public, secret = (runs[name][0].id for name in ("public", "secret"))
    [plugin] = [
        each for each in team.get(f"{url}/api/v2/plugins").json()["plugins"] if each["name"] == "modelassay"
    ]
    assert plugin["external_views"][0]["href"] == "/team/airflow/modelassay/"

    names = {"run_id": public, "position": 0, "name": "public", "dataset": "tickets", "sweep_id": "x"}
    for path in every_route("GET", **names):
        assert session().get(root + path).status_code == 401
        assert "secret" not in (reply := team.get(root + path)).text, path
        assert reply.status_code < 500
    for path in ("", "runs", "scoreboards/tickets", "claims", "speed", "regressions", "catalog"):
        assert ("public" in team.get(root + path).text, "secret" in viewer.get(root + path).text) == (
            True,
            True,
        )
    assert f'href="/team/airflow/modelassay/runs/{public}"' in team.get(f"{root}runs").text
    assert [each.get(f"{root}runs/{secret}").status_code for each in (team, viewer)] == [404, 200]

    watch = Watch(Store(workspace.database_url()))
    own, other = ({"regression": each.id, "run": each.run_id} for each in watch.regressions())
    refused = [
        *(viewer.post(f"{root}accept", own), viewer.post(f"{root}trigger", {"dag": PUBLIC})),
        *(team.post(f"{root}accept", other), team.post(f"{root}trigger", {"dag": SECRET})),
    ]
    assert [each.status_code for each in refused] == [403, 403, 404, 403]
    assert "The DAG run is queued" in team.post(f"{root}trigger", {"dag": PUBLIC, "limit": "3"}).text
    assert team.post(f"{root}accept", own).ok
    [started] = viewer.get(f"{url}/api/v2/dags/~/dagRuns").json()["dag_runs"]
    assert (started["dag_id"], started["conf"], started["triggering_user_name"]) == (
        PUBLIC,
        {"limit": 3},
        "Team",
    )
    assert [each.id for each in watch.regressions()] == [other["regression"]]
