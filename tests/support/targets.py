"""A target of each launcher on the testbed's real parts, and its tasks run without a scheduler."""

import json
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import psutil

from modelassay.pipeline.context import RunContext
from modelassay.store.store import Store
from modelassay.workspace import Workspace
from support.colours import write_manifest


def local_target(request):
    return {"launcher": "local"}, {}


def docker_target(request):
    engine = request.getfixturevalue("engine")
    return {"launcher": "docker", "docker": {"url": engine.url, "base_image": engine.base_image()}}, {}


def kubernetes_target(request):
    cluster, registry, s3 = map(request.getfixturevalue, ("cluster", "registry", "s3"))
    cluster.expose(registry.port)
    fields = docker_target(request)[0] | {
        "launcher": "kubernetes",
        "registry": registry.address,
        "artifacts": f"s3://{s3.bucket}/targets",
        "kubernetes": {"s3_endpoint": f"http://{cluster.expose(s3.port)}"},
    }
    connection = {"conn_type": "kubernetes", "extra": {"kube_config_path": str(cluster.kubeconfig)}}
    return fields, s3.environment | {"AIRFLOW_CONN_KUBERNETES_DEFAULT": json.dumps(connection)}


# Each gives a target's fields, and the variables that its tasks need.
TARGETS = {"local": local_target, "docker": docker_target, "kubernetes": kubernetes_target}


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)
    return found


def dag_at_task_time(monkeypatch, build, dag_id, task_id):
    """As Airflow builds it again in the process of a task."""
    with monkeypatch.context() as patch:
        patch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", dag_id)
        patch.setenv("_AIRFLOW_PARSING_CONTEXT_TASK_ID", task_id)
        [dag] = build().values()
    return dag


def local_runners():
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * any("ENDING_FILE" in part for part in child.cmdline())
    return found


@dataclass
class Bench:
    request: object
    folder: Path
    fields: dict = field(init=False)
    launcher: str = "local"

    def __post_init__(self):
        self.fields, environment = TARGETS[self.launcher](self.request)
        patch = self.request.getfixturevalue("monkeypatch")
        for name, value in environment.items():
            patch.setenv(name, value)
        # No triggerer would bring back a task that deferred while the other half of the tests takes a timing.
        patch.setattr("modelassay.operators.base._MACHINE_WAIT_S", None)

    def write_target(self, **more):
        merged = {
            key: self.fields.get(key, {}) | value if isinstance(value, dict) else value
            for key, value in more.items()
        }
        write_manifest(self.folder, "target", "bench", **self.fields | merged)

    def _context(self, task_id, **conf):
        ti = SimpleNamespace(dag_id="bench", task_id=task_id, map_index=-1, try_number=1, max_tries=1)
        ti.xcom_push = lambda key, value: None
        ti.get_dagrun_state = lambda dag_id, run_id: "running"
        dag_run = SimpleNamespace(conf=conf)
        return {"ti": ti, "run_id": secrets.token_hex(4), "dag": None, "params": {}, "dag_run": dag_run}

    def execute(self, operator, **conf):
        return operator.execute(self._context(operator.task_id, **conf))

    def prepare(self, model="colours", scenario="none", repeats=1, **conf):
        """Run `provision` and `fetch`."""
        from modelassay.operators import FetchOperator, ProvisionOperator

        provision = ProvisionOperator(
            task_id="provision", model=model, target="bench", manifests=[self.folder]
        )
        run_id = self.execute(provision, scenario=scenario, repeats=repeats, **conf)
        self.execute(FetchOperator(task_id="fetch", run=run_id))
        workspace = Workspace.from_environment()
        return RunContext(workspace, Store(workspace.database_url()), run_id)

    def runner(self, run, stage="infer", slot=0, **more):
        from modelassay.operators.launchers import operators_of

        return operators_of(self.launcher).runner(task_id=stage, run=run.id, stage=stage, slot=slot, **more)

    def finish(self, run):
        from modelassay.operators import ScoreOperator
        from modelassay.operators.launchers import operators_of

        for slot in range(len(run.plan.slices)):
            self.execute(self.runner(run, slot=slot))
        self.execute(ScoreOperator(task_id="score", run=run.id))
        for stage in ("measure", "trace"):
            self.execute(self.runner(run, stage))
        return self.execute(operators_of(self.launcher).analyze(task_id="analyze", run=run.id))

    def runners(self, run, running=False):
        """The run's processes, containers or pods that exist."""
        label = f"modelassay/run={run.id}"
        if self.launcher == "docker":
            client = self.request.getfixturevalue("engine").client
            return client.containers(all=not running, filters={"label": label})
        if self.launcher == "kubernetes":
            core = self.request.getfixturevalue("cluster").core
            pods = core.list_pod_for_all_namespaces(label_selector=label).items
            return [pod for pod in pods if pod.status.phase == "Running" or not running]
        return local_runners()
