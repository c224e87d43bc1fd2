"""Traces of a small real model. Those of real ones, on each framework, are with the reference figures."""

import json
import platform
import re
import subprocess
from pathlib import Path

import pytest

from support.colours import write_laboured, write_manifest
from support.stacks import stack_python
from support.traces import read_chrome, read_otlp

pytestmark = pytest.mark.slow

UNTIMED = ("--scenario", "none", "--json")


def leads(result):
    return re.findall(r'<p class="lead">(.*?)</p>', Path(result["report"]).read_text())


def test_a_slow_layer_is_named_first_and_every_level_answers(folder, command):
    write_laboured(folder, rows=1024)
    result = command("run", "laboured", "--trace", "hardware", "--layer-benchmarks", *UNTIMED)
    assert leads(result)[-1].startswith("The largest single cost is the layer slow (matmul)")
    assert result["timings"] == []
    profile = command("show", "latest", "--json")["profile"]
    [slow] = (each for each in profile["layers"] if each["name"] == "slow")
    assert (slow["flops"], slow["output_bytes"]) == (2 * 1024 * 512 * 512, 1024 * 512 * 4)
    assert slow["moved_bytes"] == (2 * 1024 + 512) * 512 * 4
    # ONNX Runtime has its own kernels, and no oneDNN.
    assert [(each["level"], each["overhead"] is None) for each in profile["levels"]] == [
        ("model", False),
        ("layer", False),
        ("library", True),
        ("hardware", False),
    ]
    counters = {each["name"]: each for each in profile["counters"]}
    assert all((each["value"] is None) == bool(each["unavailable"]) for each in counters.values())
    assert counters["CPU time"]["value"] > 0
    assert counters["GPU use"]["unavailable"] == "the model is not on an NVIDIA GPU"
    alone = {each["name"]: each["ms"] for each in profile["layer_benchmarks"]}
    assert (max(alone, key=alone.get), set(alone)) == ("slow", {"means", "least", "copies", "slow", "most"})
    shown = command("show", "latest")
    assert all(
        words in shown for words in ("the whole model", "outside any layer", "unavailable: the framework")
    )

    slices = read_chrome(Path(result["trace"]).read_text())
    paths = {
        (each["parent"]["parent"]["name"], each["parent"]["name"])
        for each in slices
        if each["name"] == "slow"
    }
    assert paths == {("layer pass", "predict")}
    assert any(each["ph"] == "C" for each in json.loads(Path(result["trace"]).read_text())["traceEvents"])
    spans = read_otlp(Path(command("trace", "latest", "--format", "otlp", "--json")["trace"]).read_bytes())
    assert len(spans) == len(slices) + 1
    for span, parent in spans[1:]:
        assert (
            parent.start_time_unix_nano
            <= span.start_time_unix_nano
            <= span.end_time_unix_nano
            <= parent.end_time_unix_nano
        )


def test_a_slow_step_is_named_first_and_compare_names_the_layer_type(folder, command):
    slowly = ["decode", {"resize": {"size": [1500, 1500], "filter": "bicubic"}}, {"center_crop": {"size": 8}}]
    write_laboured(folder, "wasteful", rows=16, preprocess=slowly)
    write_laboured(folder, rows=2048)
    plain = command("run", "wasteful", *UNTIMED)
    traced, other = (
        command("run", model, "--trace", "layer", *UNTIMED) for model in ("wasteful", "laboured")
    )
    for result in (plain, traced):
        assert result["findings"][0].startswith("The largest single cost is the step resize")
    assert leads(traced)[-1] == traced["findings"][0]
    assert plain["findings"][0] not in leads(plain)
    largest = command("compare", plain["run"], traced["run"], other["run"], "--json")["layer_types"][0]
    assert (largest["baseline"], largest["run"], largest["type"]) == (traced["run"], other["run"], "matmul")
    assert largest["ms"] > largest["baseline_ms"]
    assert "Layer type by layer type" in Path(other["report"]).read_text()


def test_layer_benchmarks_need_an_onnx_model(command):
    assert "need an ONNX model" in command("run", "resnet-50", "--layer-benchmarks", status=2)


@pytest.mark.long
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the wheel for x86-64 has oneDNN")
def test_onednns_primitives_lie_inside_tensorflows_layers(folder, command, monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    layers = "keras.Input((8, 8, 3)), Conv2D(8, 3), Conv2D(3, 3), GlobalAveragePooling2D()"
    script = f"import keras; from keras.layers import *; keras.Sequential([{layers}]).save('two.keras')"
    subprocess.run([stack_python("tensorflow-2.22"), "-c", script], cwd=folder, check=True)
    keys = {"framework": {"name": "tensorflow"}, "model": {"format": "keras", "source": "two.keras"}}
    write_manifest(folder, "model", "two", extends="colours", input={"layout": "HWC"}, **keys)
    result = command("run", "two", "--trace", "library", *UNTIMED)
    assert command("show", "latest", "--json")["receipt"]["inference"]["runtime"]["onednn"] is True
    slices = read_chrome(Path(result["trace"]).read_text())
    launchers = [each["parent"] for each in slices if each["name"].startswith("convolution ")]
    assert {each["args"]["type"] for each in launchers} == {"convolution"}
    assert len({each["name"] for each in launchers}) == 2
