"""What is particular to LiteRT, OpenVINO, JAX and MXNet."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from runtimes import known
from runtimes.cases.recorder import THREADS
from runtimes.test_conformance import only

from modelassay.artifacts.trees import FolderTree
from modelassay.protocols import TensorSpec
from modelassay.runner.job import JOB_FILE, Job
from modelassay.runner.supervisor import OUTCOME_FILE
from modelassay.runtimes import openvino_file
from support.parts import ROOT, need
from support.stacks import stack_python

pytestmark = pytest.mark.slow

RIGHT, LEFT = known.MIXER_FEEDS["right"], known.MIXER_FEEDS["left"]


@pytest.mark.parametrize("stack", ["openvino", "jax", "mxnet"])
def test_a_convolutional_network_gives_what_numpy_does(ran, stack):
    found = only(ran(f"{stack}/convolutional")["together"])
    np.testing.assert_allclose(found, known.convolutional(**known.IMAGES), atol=2e-5, rtol=0)


def test_mxnet_runs_a_network_whose_first_layer_has_no_weights(ran):
    np.testing.assert_allclose(only(ran("mxnet/dropout-first")["together"]), RIGHT @ known.KERNEL, atol=2e-5)


@pytest.mark.parametrize("stack", ["litert", "openvino"])
def test_each_quantised_tensor_has_its_own_scale_and_zero_point(ran, stack):
    found = ran(f"{stack}/eight-bits")["together"]
    # Half a step of each input, and one of the output.
    for name, expected in {"difference": RIGHT - LEFT, "sum": RIGHT + LEFT}.items():
        np.testing.assert_allclose(found[name], expected, atol=1 / 128 + 1 / 64 + 1 / 16, rtol=0)


@pytest.mark.parametrize(("precision", "flag"), [("bfloat16", "avx512_bf16"), ("float16", "avx512_fp16")])
def test_openvino_computes_in_half_precision_or_refuses(outcome, precision, flag):
    need(sys.platform == "linux", "needs Linux's account of the processor")
    result = outcome(f"openvino/{precision}")
    if "error" in result:
        assert f"can't compute in {precision} on this processor" in result["error"]
        assert flag not in Path("/proc/cpuinfo").read_text()
    else:
        assert result["settings"]["precision"] == precision
        assert 1e-4 < np.abs(only(result["together"]) - known.mixer(RIGHT, LEFT)).max() < 0.1


@pytest.mark.parametrize("stack", ["openvino", "jax"])
def test_bfloat16_at_a_models_ends_is_given_as_float32(ran, stack):
    np.testing.assert_allclose(only(ran(f"{stack}/half")["together"]), 3 * LEFT, rtol=2**-6)


def test_openvino_carries_no_state_from_one_sample_to_the_next(ran):
    result = ran("openvino/stateful")
    assert only(result["together"]).tolist() == only(result["again"]).tolist() == LEFT.tolist()


@pytest.mark.parametrize("case", ["idle-ends", "idle-ends-ir"])
def test_openvino_keeps_a_files_names_where_it_removes_the_nodes_beside_them(ran, case):
    result = ran(f"openvino/{case}")
    assert list(result["inputs"]) == ["right", "left"]
    np.testing.assert_allclose(result["together"]["scores"], RIGHT - LEFT, atol=1e-6)


def test_an_irs_tensors_are_read_as_openvino_reads_them(finished, ran):
    tree = FolderTree(finished("openvino")[0])
    for case, shape in {"openvino-ir": (None, 3), "convolutional": (None, 6)}.items():
        result, name = ran(f"openvino/{case}"), f"{case}.xml"
        inputs = {each.name: list(each.shape) for each in openvino_file.signature(tree, name)}
        assert inputs == {key: sides for key, (_, sides) in result["inputs"].items()}
        assert openvino_file.stated_outputs(tree, name) == [TensorSpec(*result["together"], None, shape)]


def test_jaxs_unnamed_arrays_are_numbered_in_their_order(ran):
    found = ran("jax/positions")["together"]
    np.testing.assert_allclose(found["output_0"], known.mixer(RIGHT, LEFT), atol=2e-5, rtol=0)
    assert found["output_1"] == RIGHT.tolist()


def test_jax_keeps_64_bits(ran):
    assert ran("jax/wide")["together"] == {"output": [2**40 + each for each in (1, 2, 3, 4)]}


def test_the_threads_are_those_that_were_asked_for(outcome):
    need(sys.platform == "linux", "needs Linux's account of threads")
    assert outcome("jax/pool") == THREADS
    assert outcome("openvino/one-thread")["busy"] == 1


@pytest.mark.parametrize("stack", ["litert", "openvino", "jax", "mxnet"])
def test_no_host_is_asked_for_and_no_identifier_is_kept(outcome, finished, stack):
    assert outcome(f"{stack}/network") == []
    assert list((finished(stack)[0] / "home").iterdir()) == []


def test_the_runner_keeps_openvino_from_its_telemetry(tmp_path):
    """A package in place of the real one notes that it was asked for, and sends nothing."""
    (tmp_path / "openvino_telemetry.py").write_text("open('asked', 'w').close()\nraise ImportError\n")
    (tmp_path / JOB_FILE).write_text(json.dumps(asdict(Job("imports", packages=["openvino"]))))
    environment = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)]), "HOME": str(tmp_path)}

    def asks(code):
        command = [stack_python("openvino-2026.5"), "-c", code]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        return (tmp_path / "asked").exists()

    assert not asks("import sys; from modelassay.runner.main import main; main(); sys.modules['openvino']")
    assert json.loads((tmp_path / OUTCOME_FILE).read_text()) == {"result": {}}
    assert asks("import openvino")
