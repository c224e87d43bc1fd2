import hashlib
from pathlib import Path

import numpy as np
import pytest

from reference.figures import write_manifests
from support.caffe_files import caffemodel
from support.colours import write_manifest

pytestmark = pytest.mark.slow

MEANS = """input: "data" input_shape { dim: [10, 3, 8, 8] }
layer { name: "mix" type: "Convolution" bottom: "data" top: "mix"
        convolution_param { num_output: 3 kernel_size: 1 bias_term: false } }
layer { name: "pool" type: "Pooling" bottom: "mix" top: "scores"
        pooling_param { pool: AVE global_pooling: true } }
"""


def test_a_network_is_verified_traced_and_reproduced_with_its_graph(command, folder):
    graph, weights = folder / "nets/deploy.prototxt", folder / "means.caffemodel"
    graph.parent.mkdir()
    graph.write_text(MEANS)
    weights.write_bytes(caffemodel(mix=[np.eye(3).reshape(3, 3, 1, 1)]))

    def write(md5):
        files = {"source": weights.name, "graph": {"source": "nets/deploy.prototxt", "md5": md5}}
        model = {"format": "caffemodel", "md5": hashlib.md5(weights.read_bytes()).hexdigest(), **files}
        write_manifest(folder, "model", "means", extends="colours", framework={"name": "caffe"}, model=model)

    write("0" * 32)
    assert "deploy.prototxt has the md5" in command("run", "means", status=2)
    write(hashlib.md5(MEANS.encode()).hexdigest())
    run = command("run", "means", "--scenario", "none", "--trace", "layer", "--json")
    assert run["metrics"]["top1"]["value"] == 0.8
    layers = command("show", "means", "--json")["profile"]["layers"]
    assert {each["name"]: each["flops"] for each in layers} == {"mix": 2 * 3 * 3 * 8 * 8, "pool": None}

    bundle = command("export", "means", "--json")["bundle"]
    graph.write_text(f"{MEANS}# edited\n")
    found = command("reproduce", Path(bundle), "--yes", "--json")
    assert found["verdict"] == "identical"
    assert ["deploy.prototxt has the sha256" in note for note in found["notes"]] == [True]


@pytest.mark.parametrize(
    ("limit", "right"), [(1000, 990), pytest.param(10_000, 9914, marks=pytest.mark.long)]
)
def test_lenet_reads_mnist(command, reference, limit, right):
    write_manifests(Path("manifests"), reference)
    run = command(
        "run", "caffe-lenet", "--dataset", "mnist-test", "--limit", limit, "--scenario", "none", "--json"
    )
    assert run["samples"] == limit
    assert run["metrics"]["top1"]["value"] * limit == pytest.approx(right, abs=2)
