import json
import os
import secrets
import zipfile
from pathlib import Path

import pytest

from support.colours import write_manifest
from support.command import modelassay, modelassay_json
from support.hub import private_hub
from support.words import write_tickets, write_words

pytestmark = pytest.mark.slow

TOKEN = f"hf_{secrets.token_hex(16)}"
TASK = "text-classification"
DATA = ["--dataset", "tickets.csv", "--columns", "label=queue", "--label-map", "NEGATIVE=neg,POSITIVE=pos"]
RUN = ["run", "hf://us/triage", *DATA, "--scenario", "none"]


@pytest.fixture(autouse=True)
def _hub(tmp_path, monkeypatch):
    write_tickets(tmp_path / "tickets.csv")
    for name in ("HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_OIDC_RESOURCE"):
        monkeypatch.delenv(name, raising=False)
    with private_hub("us/triage", write_words(tmp_path / "repository"), TOKEN) as address:
        for name, value in {"HF_ENDPOINT": address, "HF_HOME": "hf", "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        yield


def assert_token_is_in_no_file(folder):
    """Of the kept cache, which is large, the files that have been written since the test began."""
    began = (folder / "tickets.csv").stat().st_mtime
    files = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    for part in ("notes", "blobs", "partial", "holds"):
        files += [each for each in (folder / "home/cache" / part).rglob("*") if each.stat().st_mtime >= began]
    assert {"results.db", "report.html", "us-triage.yaml"} <= {file.name for file in files}
    assert [file for file in filter(Path.is_file, files) if TOKEN.encode() in file.read_bytes()] == []


def test_the_token_opens_the_repository_and_is_written_nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    result = modelassay(*RUN, "--save", "--json", "-v")
    assert json.loads(result.stdout)["metrics"]["accuracy"]["value"] == 0.75
    with zipfile.ZipFile(modelassay_json("export", "latest")["bundle"]) as bundle:
        bundle.extractall("unpacked")
    assert TOKEN not in result.stdout + result.stderr
    assert_token_is_in_no_file(tmp_path)


def test_the_saved_login_opens_it_too():
    assert "HF_TOKEN" in modelassay("new", "hf://us/triage", status=2).stderr
    Path("hf").mkdir(exist_ok=True)
    Path("hf/token").write_text(TOKEN)
    assert "source: 'hf://us/triage@" in modelassay("new", "hf://us/triage").stdout


@pytest.mark.long
@pytest.mark.parametrize(
    "variable",
    [
        ("AIRFLOW_CONN_HUGGINGFACE_DEFAULT", json.dumps({"conn_type": "generic", "password": TOKEN})),
        ("HF_TOKEN", TOKEN),
    ],
    ids=["connection", "none"],
)
def test_airflow_takes_the_token_from_a_connection_if_there_is_one(tmp_path, monkeypatch, variable):
    write_manifest(
        tmp_path / "manifests",
        "dataset",
        "tickets",
        task=TASK,
        format="table",
        source="../tickets.csv",
        columns={"text": "body", "label": "queue"},
    )
    write_manifest(
        tmp_path / "manifests",
        "model",
        "us-triage",
        task=TASK,
        framework={"name": "onnxruntime"},
        model={"format": "onnx", "source": "hf://us/triage/model.onnx"},
        preprocess=[{"tokenize": {"source": "hf://us/triage", "max_length": 64}}],
        labels=["neg", "pos"],
        dataset="tickets",
    )
    monkeypatch.setenv(*variable)
    result = modelassay_json("run", "us-triage", "--scenario", "none", "--airflow")
    assert result["metrics"]["accuracy"]["value"] == 0.75
    assert_token_is_in_no_file(tmp_path)
