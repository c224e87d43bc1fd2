"""The ONNX files of the cases. They are written outside the stacks, which hold no ONNX writer."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node, make_tensor_value_info
from runtimes import known

from support.colours import write_onnx


def _write(path, nodes, inputs=("right", "left"), width=32, **weights):
    write_onnx(
        path,
        nodes,
        [make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width]) for name in inputs],
        [make_tensor_value_info("scores", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items()],
    )


def _write_mixer(path):
    nodes = [
        make_node("Add", ["left", "left"], ["twice"]),
        make_node("Sub", ["right", "twice"], ["mixed"]),
        make_node("MatMul", ["mixed", "kernel"], ["dense"]),
        make_node(
            "BatchNormalization",
            ["dense", "scale", "shift", "mean", "variance"],
            ["normal"],
            epsilon=known.EPSILON,
            training_mode=0,
        ),
        make_node("Dropout", ["normal", "ratio", "training"], ["scores"]),
    ]
    _write(
        path,
        nodes,
        kernel=known.KERNEL,
        scale=np.ones(3, np.float32),
        shift=np.zeros(3, np.float32),
        mean=known.MEAN,
        variance=known.VARIANCE,
        ratio=np.float32(0.5),
        training=False,
    )


def write_all(folder):
    _write_mixer(folder / "mixer.onnx")
    model = onnx.load(folder / "mixer.onnx")
    onnx.save(model, folder / "split.onnx", save_as_external_data=True, location="weights", size_threshold=99)
    quantised = [
        make_node("Sub", ["right", "left"], ["mixed"]),
        make_node("DynamicQuantizeLinear", ["mixed"], ["bytes", "scale", "zero"]),
        make_node("DequantizeLinear", ["bytes", "scale", "zero"], ["scores"]),
    ]
    _write(folder / "quantised.onnx", quantised)
    # The first and the last do nothing, as often in PyTorch's exports.
    idle = [
        make_node("Cast", ["right"], ["/Cast_output_0"], to=TensorProto.FLOAT),
        make_node("Sub", ["/Cast_output_0", "left"], ["/Sub_output_0"]),
        make_node("Identity", ["/Sub_output_0"], ["scores"]),
    ]
    _write(folder / "idle-ends.onnx", idle)
    # OpenVINO has no such operator. A batch of 4 is a square matrix.
    _write(folder / "foreign.onnx", [make_node("Det", ["right"], ["scores"])], ["right"], width=4)
    mostly = [
        make_node("Tanh", ["right"], ["bent"]),
        *(make_node("Det", [name], [f"of_{name}"]) for name in ("right", "bent")),
        make_node("Add", ["of_right", "of_bent"], ["scores"]),
    ]
    _write(folder / "mostly-foreign.onnx", mostly, ["right"], width=4)
    heavy = [make_node("MatMul", ["right", "kernel"], ["scores"])]
    kernel = np.random.default_rng(0).normal(size=(1024, 1024)).astype(np.float32)
    _write(folder / "heavy.onnx", heavy, ["right"], width=1024, kernel=kernel)
