"""One `modelassay up --postgres`, used as a team would. Starting it is dear, so these run in order on it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import jwt
import psutil
import psycopg2
import pytest
import requests
from conftest import isolate
from playwright.sync_api import expect

from modelassay.cli import serving
from modelassay.launchers.machine import machine
from modelassay.pipeline.context import RunContext
from modelassay.server.airflow_settings import Secrets
from modelassay.store.store import Store
from modelassay.store.watch import Watch
from modelassay.workspace import Workspace
from support.airflow import logged_in_page, up_on_postgres
from support.colours import write_colours, write_laboured, write_manifest, write_troubled
from support.command import MODELASSAY, modelassay, modelassay_json
from support.pages import FROM_HERE, every_route
from support.parts import ROOT
from support.targets import TARGETS, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        yield isolate(patch, tmp_path_factory.mktemp("team"))


@pytest.fixture(scope="module")
def up(workspace, request):
    """It knows the cluster if there is one, and no Docker engine unless a target names it."""
    with pytest.MonkeyPatch.context() as patch:
        with suppress(pytest.skip.Exception):
            for name, value in TARGETS["kubernetes"](request)[1].items():
                patch.setenv(name, value)
        with up_on_postgres(workspace.home.parent) as running:
            yield running


@pytest.fixture(scope="module")
def page(up):
    with logged_in_page(up) as page:
        yield page


def test_a_dropped_manifest_is_triggered_in_the_browser_and_ends_in_postgres(up, page):
    write_colours(up.manifests, description="<script>alert(1)</script> {{ 7*7 }}")
    eventually(lambda: "modelassay.colours__local-cpu" in up.dag_ids())
    page.goto("/dags/modelassay.colours__local-cpu")
    page.get_by_role("button", name="Trigger").first.click()
    form = page.get_by_role("dialog")
    form.get_by_role("spinbutton", name="First N samples").fill("5")
    form.get_by_role("button", name="Timing").click()
    form.get_by_role("spinbutton", name="Repeats").fill("1")
    form.get_by_role("button", name="Trigger").click()
    path, _ = up.ended_run("modelassay.colours__local-cpu", 180)
    page.get_by_role("link", name="Report").first.click()
    report = page.frame_locator("iframe").locator("body")
    expect(report).to_contain_text("swatches, 5 samples")
    report.get_by_role("link", name="Receipt").click()
    expect(report).to_contain_text("<script>alert(1)</script> {{ 7*7 }}")
    with closing(psycopg2.connect(up.server.database_url)) as database, database.cursor() as cursor:
        cursor.execute("SELECT value, html FROM metrics JOIN reports USING (run_id) WHERE name = 'top1'")
        [(top1, html)] = cursor.fetchall()
    # The first five are blue/2, blue/5, green/1, green/4 and green/7.
    assert (top1, '<svg class="wide"' in html) == (1.0, True)
    link = up.client.call("GET", f"{path}/taskInstances/analyze/links")["extra_links"]["Report"]
    assert "swatches, 5 samples" in page.request.get(link).text()


def test_a_broken_manifest_shows_its_error_and_hides_no_dag(up, page):
    (up.manifests / "broken.yaml").write_text(
        "kind: model\nname: broken\nextends: colours\npreprocess:\n  - centre_crop\n"
    )
    write_manifest(up.manifests, "model", "sound", extends="colours")
    eventually(lambda: "modelassay.sound__local-cpu" in up.dag_ids())
    eventually(lambda: up.client.call("GET", "/importErrors")["total_entries"])
    page.goto("/dags")
    expect(page.get_by_role("link", name="modelassay.colours__local-cpu")).to_be_visible()
    page.get_by_role("button", name="Dag Import Error").click()
    page.get_by_role("dialog").get_by_text("modelassay_problems.py").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(
        'broken.yaml:5: unknown step "centre_crop"; did you mean "center_crop"?'
    )
    expect(page.get_by_role("dialog")).not_to_contain_text("Traceback")
    (up.manifests / "broken.yaml").unlink()
    eventually(lambda: not up.client.call("GET", "/importErrors")["total_entries"])
    page.goto("about:blank")


@pytest.mark.long
@pytest.mark.parametrize("launcher", ["local", "docker", "kubernetes"])
def test_distilbert_through_its_dag(up, launcher, reference, request):
    core = reference / "examples/core"
    write_manifest(up.manifests, "model", "sentiment", extends="distilbert-sst2-onnx")
    sst2 = (core / "datasets/sst2-dev.yaml").read_text().replace("../../..", str(reference))
    (up.manifests / "sst2.yaml").write_text(sst2)
    fields, _ = TARGETS[launcher](request)
    engine_url = fields["docker"].pop("url") if launcher == "kubernetes" else None
    write_manifest(up.manifests, "target", f"on-{launcher}", **fields)
    if engine_url:
        build = ("stack", "build", "--push", "onnxruntime-1.32", "--target", "on-kubernetes")
        modelassay(*build, env=os.environ | {"DOCKER_HOST": engine_url})
    result = modelassay_json(
        "run", "sentiment", "--target", f"on-{launcher}", "--scenario", "none", "--airflow"
    )
    assert (result["samples"], result["metrics"]["accuracy"]["value"]) == (872, 794 / 872)
    assert [claim["verdict"] for claim in result["claims"]] == ["reproduced"]
    [placement] = modelassay_json("show", result["run"])["receipt"]["inference"]["placements"]
    assert placement["launcher"] == launcher


def test_two_dags_and_a_command_at_once_never_overlap_a_timing(up, workspace):
    names = ["first", "second"]
    for name in names:
        write_laboured(up.manifests, name)
    eventually(lambda: {f"modelassay.{name}__local-cpu" for name in names} <= up.dag_ids())
    orders = [("first", "--airflow"), ("second", "--airflow"), ("first",)]
    with ThreadPoolExecutor(len(orders)) as pool, machine(alone=True):
        results = pool.map(lambda order: modelassay_json("run", *order, "--repeats", 1), orders)
        # While they wait, they hold none of Airflow's slots.
        deferred = "/dags/~/dagRuns/~/taskInstances?state=deferred"
        eventually(lambda: up.client.call("GET", deferred)["total_entries"] == 2, 120)
    store = Store(workspace.database_url())
    stages = [track.stage for each in results for track in RunContext(workspace, store, each["run"]).tracks()]
    timings = [each for each in stages if each.name == "measure"]
    assert len(timings) == 3
    for timing in timings:
        beside = [
            each
            for each in stages
            if each.start < timing.start + timing.duration and timing.start < each.start + each.duration
        ]
        assert beside == [timing]


def test_a_sweep_keeps_the_results_beside_a_broken_model_and_ends_red(up):
    write_manifest(up.manifests, "model", "lost", extends="nothing")
    fields = {"targets": ["local-cpu"], "matrix": {"scenario": ["none"]}, "regressions": {}}
    write_manifest(up.manifests, "sweep", "pair", models=["colours", "lost"], **fields)
    eventually(lambda: "modelassay.sweep.pair" in up.dag_ids())
    sound, lost = modelassay_json("sweep", "pair", "--airflow", status=1)["cells"]
    assert (sound["result"]["metrics"]["top1"]["value"], sound["check"]) == (0.8, "baseline")
    assert 'lost.yaml:3: unknown model "nothing"' in lost["error"]
    assert up.ended_run("modelassay.sweep.pair", 10)[1] == "failed"
    for name in ("lost", "pair"):
        (up.manifests / f"{name}.yaml").unlink()


def write_shade(up, color):
    claims = [{"metric": "top1", "value": "80.0%", "dataset": "swatches"}]
    steps = [{"decode": {"color": color}}, {"center_crop": {"size": 8}}]
    write_manifest(up.manifests, "model", "shade", extends="colours", claims=claims, preprocess=steps)


def test_a_sweep_is_triggered_and_the_four_questions_answered_in_the_browser(up, page):
    write_shade(up, "RGB")
    fields = {"targets": ["local-cpu"], "matrix": {"scenario": ["none"]}, "regressions": {}}
    write_manifest(up.manifests, "sweep", "shades", models=["shade"], **fields)
    modelassay("sweep", "shades")
    write_shade(up, "BGR")
    eventually(lambda: "modelassay.sweep.shades" in up.dag_ids())
    pages, asked = page.frame_locator("iframe").locator("body"), set()
    page.on("request", lambda request: asked.add(urlsplit(request.url).netloc))

    def follow(question, link):
        """Two clicks, from any page of Airflow's own."""
        page.get_by_role("link", name="Dags", exact=True).first.click()
        page.get_by_role("link", name="Models").click()
        pages.locator("section").filter(has_text=question).get_by_role("link", name=link).first.click()

    page.goto("/dags")
    page.get_by_role("link", name="Models").click()
    pages.get_by_role("link", name="Sweeps", exact=True).click()
    pages.get_by_label("Or one of the catalog").select_option("shades")
    pages.get_by_role("button", name="Start it").press("Enter")
    expect(pages).to_contain_text("shades: 1 of 1 cells ran.")
    # The regression is opened by a later task than the cell's.
    up.ended_run("modelassay.sweep.shades", 240)

    follow("Which model should I ship?", "swatches")
    expect(pages.locator(".note:not(.bad)").first).to_contain_text(
        re.compile(r"Best: (colours|first|second).*top1 80.00%")
    )
    follow("Does this claim hold?", "shade")
    expect(pages.get_by_role("row").filter(has_text="refuted")).to_contain_text("40.000 points below it")
    follow("Why is it slow?", "shade")
    expect(pages).to_contain_text("The largest single cost is")
    follow("What broke last night?", "accuracy")
    expect(pages).to_contain_text("top1 fell from 80.00% to 40.00%")
    expect(pages).to_contain_text("preprocess.decode.color: RGB → BGR")
    assert asked <= {urlsplit(up.server.url).netloc, ""}

    # Airflow's own choice of theme decides, and not the system's.
    for theme, colour in (("dark", "rgb(14, 19, 34)"), ("light", "rgb(255, 255, 255)")):
        page.evaluate(f"document.documentElement.style.colorScheme = '{theme}'")
        expect(pages).to_have_css("background-color", colour)
    page.goto("about:blank")


def session_of(up, role=None):
    """With the cookie that a login in this role would give."""
    session = requests.Session()
    session.trust_env = False
    if role:
        key, now = Secrets.of(Workspace.from_environment().airflow_home).signing_key, int(time.time())
        claims = {
            "sub": role,
            "role": role,
            "aud": "apache-airflow",
            "iat": now,
            "nbf": now,
            "exp": now + 600,
        }
        session.cookies["_token"] = jwt.encode(claims, key, "HS512")
    return session


def test_no_route_answers_without_a_login(up):
    names = {"run_id": modelassay_json("show", "shade")["run"], "position": 0, "name": "shade"}
    names |= {"dataset": "swatches", "sweep_id": "x"}
    with session_of(up) as stranger, session_of(up, "viewer") as viewer:
        for method in ("GET", "POST"):
            for path in [*every_route(method, **names), "openapi.json", "docs", "templates/site.css"]:
                address = f"{up.server.url}/modelassay/{path}"
                assert stranger.request(method, address, headers=FROM_HERE).status_code == 401, path
                forged = stranger.request(method, address, headers={"Authorization": "Bearer a.b.c"})
                assert forged.status_code == 403, path
        sample = viewer.get(f"{up.server.url}/modelassay/runs/{names['run_id']}/samples/0")
    assert sample.content == (up.manifests / "swatches/blue/2.png").read_bytes()


def test_a_viewer_and_another_site_change_nothing_and_a_user_accepts(up, page):
    def state():
        dag_runs = up.client.call("GET", "/dags/modelassay.shade__local-cpu/dagRuns")["total_entries"]
        return dag_runs, [each.id for each in Watch(Store(up.server.database_url)).regressions()]

    before, [regression] = state(), Watch(Store(up.server.database_url)).regressions()
    forms = {
        "trigger": {"dag": "modelassay.shade__local-cpu"},
        "accept": {"regression": regression.id, "run": regression.run_id},
        "tag": {"run": regression.run_id, "tags": "mine"},
        "delete": {"run": regression.run_id, "count": 1},
    }
    assert list(forms) == every_route("POST")
    elsewhere = [{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {}]
    for path, form in forms.items():
        for role, headers in [("viewer", FROM_HERE), *(("admin", each) for each in elsewhere)]:
            with session_of(up, role) as session:
                reply = session.post(f"{up.server.url}/modelassay/{path}", form, headers=headers)
            assert (reply.status_code, "another site" in reply.text) == (403, role == "admin")
    with session_of(up, "viewer") as viewer:
        shown = viewer.get(f"{up.server.url}/modelassay/regressions").text
    assert (state(), regression.id in shown, "<button" in shown) == (before, True, False)

    page.goto("/modelassay/regressions")
    page.get_by_role("button", name="Accept its run as the baseline").click()
    expect(page.locator("body")).to_contain_text("No open regressions")
    assert state() == (before[0], [])


def test_a_command_with_only_the_address_drives_it(up, tmp_path):
    address = up.server.url.replace("//", f"//{up.server.user}:{up.server.password}@")
    elsewhere = {
        "cwd": tmp_path,
        "env": os.environ | {"MODELASSAY_HOME": str(tmp_path), "MODELASSAY_AIRFLOW_URL": address},
    }
    assert (
        "80.00% (49.0 to 94.3)"
        in modelassay("run", "colours", "--airflow", "--scenario", "none", **elsewhere).stdout
    )
    refused = modelassay("run", "colours", "--airflow", "--dataset", "{{ 7*7 }}", status=2, **elsewhere)
    assert 'failed in provision: unknown dataset "{{ 7*7 }}"' in refused.stderr
    assert up.server.password not in refused.stderr
    assert not (tmp_path / "results.db").exists()


def test_the_demo_interleaves_its_models_and_names_its_report(up, workspace, monkeypatch, capsys):
    """With small models. A long test runs the real ones."""
    monkeypatch.setattr(serving, "QUICK_START", ["colours", "first"])
    assert serving.demo(Namespace(manifests=[], port=None, postgres=False, json=False)) == 0
    printed = capsys.readouterr().out
    assert "80.00% (49.0 to 94.3)" in printed
    assert "p50" in printed
    report = Path(re.findall(r"Report: file://(.+)", printed)[0]).read_text()
    assert "swatches, 10 samples" in report
    store = Store(workspace.database_url())
    last, first = store.runs(2)
    assert store.receipt(last.id)["timing"]["interleaved_with"] == [first.id]
    assert first.id in report


def test_another_model_of_the_same_name_is_not_run_in_its_place(up, tmp_path):
    write_colours(tmp_path, labels=["blue", "green", "red"])
    refused = modelassay("run", "colours", "--manifests", tmp_path, "--airflow", status=2)
    assert "Airflow reads other manifests under these names" in refused.stderr


def test_stopping_a_dag_run_ends_its_runner(up):
    write_troubled(up.manifests, "hangs")

    def runners():
        with suppress(psutil.NoSuchProcess):
            return [each for each in up.family() if "ENDING_FILE" in " ".join(each.cmdline())]

    with subprocess.Popen([MODELASSAY, "run", "colours", "--airflow"], stderr=subprocess.DEVNULL) as command:
        alive = eventually(runners)
        command.send_signal(signal.SIGINT)
    eventually(lambda: modelassay_json("show", "latest")["error"] == "infer: interrupted")
    eventually(lambda: not any(map(is_alive, alive)))


def test_the_dags_folder_gives_the_same_dags_in_another_airflow(up, tmp_path):
    shutil.copytree(ROOT / "dags", tmp_path / "dags")
    script = "from airflow.dag_processing.dagbag import DagBag; bag = DagBag('dags')\n"
    script += "print('\\n', *bag.dags, *bag.import_errors)"
    settings = {
        "AIRFLOW_HOME": str(tmp_path),
        "MODELASSAY_MANIFESTS": str(up.manifests),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "0",
    }
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | settings, text=True
    )
    assert set(output.splitlines()[-1].split()) == up.dag_ids()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_it_listens_only_on_loopback_and_ctrl_c_leaves_nothing(up):
    family = up.family()
    pids = {each.pid for each in family}
    listening = [
        each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in pids
    ]
    assert set(listening) == {"127.0.0.1"}
    assert len(listening) >= 2
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(60) == 0
    assert not [each for each in family if is_alive(each)]
