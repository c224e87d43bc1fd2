"""The parts do what other tests rely on them for."""

import json
import secrets
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

pytestmark = pytest.mark.slow


def get(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read()


def presigned(s3, content, endpoint=None):
    where = {"Bucket": s3.bucket, "Key": secrets.token_hex(4)}
    s3.client().put_object(**where, Body=content)
    return s3.client(endpoint).generate_presigned_url("get_object", where)


def test_s3_checks_signatures(s3):
    url = presigned(s3, b"weights")
    assert get(url) == b"weights"
    for wrong in (url.partition("?")[0], url.replace("Expires=3600", "Expires=3601")):
        with pytest.raises(HTTPError, match="403"):
            get(wrong)


@pytest.mark.parametrize(("kind", "machine"), [("amd64", "x86_64"), ("arm64", "aarch64")])
def test_base_images_run_python(engine, kind, machine):
    command = ["/usr/bin/python3", "-c", "import os; print(os.uname().machine)"]
    assert engine.docker("run", "--rm", "--init", engine.base_image(kind), *command) == f"{machine}\n"


POD_PROGRAM = """
import pathlib, sys, time, urllib.request
pathlib.Path("/data/fetched").write_bytes(urllib.request.urlopen(sys.argv[1]).read())
print("fetched", flush=True)
time.sleep(2)
print("growing", flush=True)
b"x" * 2**28
"""


@pytest.mark.long
def test_a_pod_pulls_fetches_mounts_logs_and_is_limited(cluster, engine, registry, s3, tmp_path):
    name = f"parts-{secrets.token_hex(4)}"
    image = f"{registry.address}/{name}:1"
    engine.docker("tag", engine.base_image(), image)
    engine.docker("push", image)
    cluster.expose(registry.port)
    url = presigned(s3, b"weights", f"http://{cluster.expose(s3.port)}")
    storage, access = {"storage": "1Mi"}, {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    container = {
        "name": "main",
        "image": image,
        "command": ["python3", "-c", POD_PROGRAM, url],
        "resources": {"limits": {"memory": "64Mi"}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    specs = {
        "PersistentVolume": access | {"capacity": storage, "hostPath": {"path": str(tmp_path)}},
        "PersistentVolumeClaim": access | {"resources": {"requests": storage}, "volumeName": name},
        "Pod": {
            "restartPolicy": "Never",
            "containers": [container],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
        },
    }
    objects = "".join(
        json.dumps({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
        for kind, spec in specs.items()
    )
    cluster.kubectl("create", "-f-", input=objects)
    try:
        wait = ("wait", f"pod/{name}", "--timeout=120s")
        cluster.kubectl(*wait, "--for=jsonpath={.status.containerStatuses[0].containerID}")
        assert cluster.kubectl("logs", "-f", name) == "fetched\ngrowing\n"
        cluster.kubectl(*wait, "--for=jsonpath={.status.phase}=Failed")
        pod = cluster.core.read_namespaced_pod(name, "default")
    finally:
        cluster.kubectl("delete", "--wait=false", "-f-", input=objects)
    assert (tmp_path / "fetched").read_bytes() == b"weights"
    assert pod.spec.node_name == cluster.node
    assert pod.status.container_statuses[0].state.terminated.exit_code == 137
