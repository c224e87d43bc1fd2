"""Small real ONNX models of the tasks whose batches differ from a classifier's, through whole runs."""

import json
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
import soundfile

import modelassay
from support.colours import write_manifest

pytestmark = pytest.mark.slow

FOLDER = Path("manifests")


def write_task(task, graph, dataset, **model):
    write_manifest(FOLDER, "dataset", "data", task=task, **dataset)
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> {graph}'), FOLDER / "m.onnx")
    weights = {"format": "onnx", "source": "m.onnx"}
    write_manifest(
        FOLDER,
        "model",
        "m",
        task=task,
        framework={"name": "onnxruntime"},
        model=weights,
        dataset="data",
        **model,
    )


def test_clips_of_unlike_length_give_in_a_batch_and_in_loadgen_what_they_give_alone():
    """Each four values of a wave are a frame's scores. Padding would add an A to a short clip."""
    graph = """frames (float[n, t] wave) => (float[n, f, 4] logits) {
        shape = Constant <value = int64[3] {0, -1, 4}> ()
        logits = Reshape(wave, shape)
    }"""
    postprocess = [{"ctc": {"source": "vocab.json"}}]
    dataset = {"format": "transcripts", "source": "clips"}
    write_task("speech-recognition", graph, dataset, preprocess=["decode"], postprocess=postprocess)
    (FOLDER / "vocab.json").write_text(json.dumps({"A": 0, "B": 1, "|": 2, "<pad>": 3}))
    (FOLDER / "clips").mkdir()
    for name, frames in {"long": [1, 2, 0, 1, 2, 1], "short": [1], "also": [0]}.items():
        soundfile.write(FOLDER / f"clips/{name}.wav", np.eye(4)[frames].ravel() / 2, 16_000)
    (FOLDER / "clips/transcripts.txt").write_text("long B, AB a.\nshort b\nalso a\n")
    result = modelassay.evaluate("m", batch_size=4, scenario="none")
    assert result["metrics"]["wer"]["value"] == 1 / 5
    assert "There is 1 error in 5 words." in result["notes"]
    result = modelassay.evaluate("m", scenario="offline", mode="both", repeats=1)
    [check], [timing] = result["quality_checks"], result["timings"]
    assert (check["value"], check["same_answers"], check["meets_99_9"]) == (1 / 5, 3, True)
    assert timing["scenario"] == "offline"


def test_plain_tensors_by_name_in_and_out():
    graph = "sum (float[n, 2] a, int64[n, 2] b) => (float[n, 2] y) { c = Cast <to = 1> (b) y = Add(a, c) }"
    write_task("tensors", graph, {"format": "npz", "source": "data.npz"}, preprocess=["load"])
    a, b = np.arange(10.0).reshape(5, 2), np.ones((5, 2), np.int32)
    np.savez(FOLDER / "data.npz", b=b, a=a, label=a + np.array([1, 3]))
    metrics = modelassay.evaluate("m", batch_size=2, scenario="none")["metrics"]
    assert (metrics["mae"]["value"], metrics["rmse"]["value"]) == (1, 2**0.5)
