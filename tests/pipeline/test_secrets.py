"""One run with a secret in every place where a user may put one, and then a search for them."""

import os
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import make_url, select

from modelassay.store import schema
from modelassay.store.database import open_database, transaction
from support.colours import write_colours, write_manifest
from support.stacks import lend_stacks
from support.web import serving

pytestmark = pytest.mark.slow

SECRET = "hush"


@pytest.fixture
def signed(folder, monkeypatch):
    """The address of the weights."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    weights = (folder / "colours.onnx").read_bytes()

    def answer(asked):
        if not asked.path.endswith(f"={SECRET}"):
            return 403, b""
        return 200, b"def one(answer, label):\n    return 1\n" if ".py" in asked.path else weights

    with serving(answer) as site:
        yield f"{site}/w.onnx?download=1&X-Amz-Signature={SECRET}"


def test_no_secret_is_shown_or_stored(folder, signed, postgres_database, command, monkeypatch, tmp_path):
    url = postgres_database("secretive")
    lend_stacks(tmp_path / "own/cache")
    index = signed.replace("://", f"://me:{SECRET}@").partition("/w.onnx")[0]
    variables = {"MODELASSAY_HOME": tmp_path / "own", "MODELASSAY_DB": url, "HF_TOKEN": f"hf_{SECRET * 4}"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    citation = "https://papers.example/forum?id=7"
    claims = [{"metric": "top1", "value": "80%", "dataset": "swatches", "source": citation}]
    custom = {
        "name": "one",
        "source": signed.replace(".onnx", ".py"),
        "function": "one",
        "higher_is_better": True,
    }
    write_colours(folder, model={"format": "onnx", "source": signed}, claims=claims, metrics=["top1", custom])
    said = [command("run", "colours", "--scenario", "none", "-v")]
    said += [command("show", "latest"), str(shown := command("show", "latest", "--json"))]
    assert shown["receipt"]["plan"]["model"]["model"]["source"].endswith("?download=1&X-Amz-Signature=***")
    assert shown["claims"][0]["source"] == citation
    said += [command("export", "latest", "--out", "run.assay")]
    with zipfile.ZipFile("run.assay") as bundle:
        bundle.extractall(tmp_path / "own/unpacked")

    # And in every way of failing.
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", index)
    for source in (f"{signed}&stale=1", index, f"https://:443/w?sig={SECRET}", "pypi://absent==1"):
        write_colours(folder, model={"format": "onnx", "source": source})
        said.append(command("run", "colours", "--scenario", "none", status=2))
    write_colours(folder)
    write_manifest(
        folder, "stack", "absent", framework="onnxruntime", packages=["onnxruntime==0.0.1"], floating=True
    )
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    said.append(command("run", "colours", "--stack", "absent", status=1))
    said.append(command("doctor", status=1))

    with transaction(open_database(url)) as connection:
        said += [
            str(list(row))
            for table in schema.metadata.sorted_tables
            for row in connection.execute(select(table))
        ]
    files = [Path(parent, name) for parent, _, names in os.walk(tmp_path / "own") for name in names]
    assert {"report.html", "trace.json", "receipt.json"} <= {file.name for file in files}
    said += [file.read_text(errors="replace") for file in files]
    for secret in (SECRET, make_url(url).password):
        assert [text[:300] for text in said if secret in text] == []


def test_nor_left_in_an_xcom(folder):
    from airflow.sdk.exceptions import AirflowFailException

    from modelassay.operators import ProvisionOperator

    write_colours(folder, model={"format": "onnx", "source": f"https://:443/w?sig={SECRET}"})
    pushed = {}
    ti = SimpleNamespace(xcom_push=pushed.__setitem__)
    task = ProvisionOperator(task_id="provision", model="colours", target="local-cpu", manifests=[folder])
    with pytest.raises(AirflowFailException) as raised:
        task.execute({"ti": ti, "run_id": "one", "params": {}, "dag_run": SimpleNamespace(conf={})})
    assert "sig=***" in pushed["error"]["message"]
    assert SECRET not in f"{pushed} {raised.value}"
