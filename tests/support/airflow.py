"""`modelassay up`, started as a user starts it."""

import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psutil
from playwright.sync_api import expect, sync_playwright

from modelassay.errors import InputError
from modelassay.server.airflow_client import AirflowClient
from modelassay.server.postgres import find_binaries
from modelassay.workspace import Server, Workspace
from support.command import MODELASSAY
from support.parts import need
from support.targets import eventually
from testbed.host import free_ports


@dataclass
class Up:
    process: psutil.Popen
    server: Server
    manifests: Path

    @property
    def client(self):
        return AirflowClient(self.server.url, login=(self.server.user, self.server.password))

    def dag_ids(self):
        client, found = self.client, []
        while page := client.call("GET", f"/dags?order_by=dag_id&offset={len(found)}")["dags"]:
            found += page
        return {dag["dag_id"] for dag in found}

    def ended_run(self, dag_id, seconds):
        """Its first run's path in the API, and its state."""
        ended = f"/dags/{dag_id}/dagRuns?state=success&state=failed"
        [run, *_] = eventually(lambda: time.sleep(2) or self.client.call("GET", ended)["dag_runs"], seconds)
        return f"/dags/{dag_id}/dagRuns/{quote(run['dag_run_id'], safe='')}", run["state"]

    def family(self):
        return [self.process, *self.process.children(recursive=True)]


def need_postgres():
    with suppress(InputError):
        return find_binaries()
    return need(False, "needs PostgreSQL's server programs")


def up_on_postgres(folder):
    need_postgres()
    return started_up(folder, "--postgres")


@contextmanager
def started_up(folder, *options):
    (manifests := folder / "manifests").mkdir(exist_ok=True)
    command = [MODELASSAY, "up", *options, "--port", str(*free_ports(1))]
    with (folder / "up.log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    try:
        eventually(lambda: "Ctrl-C" in (folder / "up.log").read_text() or process.poll() is not None, 300)
        assert process.poll() is None, (folder / "up.log").read_text()
        yield Up(process, Workspace.from_environment().running_server(), manifests)
    finally:
        if process.poll() is None:
            process.send_signal(signal.SIGINT)
        process.wait(60)


@contextmanager
def logged_in_page(up):
    need(chromium := shutil.which("chromium"), "needs chromium on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        # An emulated colour scheme would override the one that a frame takes from its parent.
        page = browser.new_page(base_url=up.server.url, color_scheme="null")
        page.set_default_timeout(60_000)
        expect.set_options(timeout=120_000)
        page.goto("/")
        page.fill("input[name=username]", up.server.user)
        page.fill("input[name=password]", up.server.password)
        page.click("button[type=submit]")
        page.wait_for_url("/")
        yield page
