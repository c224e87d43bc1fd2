"""A real ONNX model small enough for any test: it scores an image by the mean of each channel."""

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

NAMES = ("red", "green", "blue")


def write_manifest(folder, kind, name, **fields):
    file = folder / f"{name}.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump({"kind": kind, "name": name, **fields}, sort_keys=False))
    return file


def write_onnx(path, nodes, inputs, outputs, initializers=()):
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)


def write_channel_means(path, batch="batch", then="Identity"):
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node(then, ["means"], ["scores"]),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [batch, 3, 8, 8])
    write_onnx(path, nodes, [image], [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [batch, 3])])


def write_colours(folder, shard_size=4, **model_fields):
    """The model `colours` and the dataset `swatches`: 10 images, of which 8 are labelled right."""
    write_channel_means(folder / "colours.onnx")
    for index in range(10):
        colour = [index, index, index]
        colour[index % 3] = 200
        file = folder / "swatches" / NAMES[(index + (index >= 8)) % 3] / f"{index}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (12, 10), tuple(colour)).save(file)
    task = "image-classification"
    write_manifest(
        folder,
        "dataset",
        "swatches",
        task=task,
        format="class-folders",
        source="swatches",
        shard_size=shard_size,
    )
    fields = {
        "task": task,
        "framework": {"name": "onnxruntime"},
        "model": {"format": "onnx", "source": "colours.onnx"},
        "preprocess": ["decode", {"center_crop": {"size": 8}}],
        "labels": list(NAMES),
        "dataset": "swatches",
        "metrics": ["top1", "macro_f1"],
    }
    return write_manifest(folder, "model", "colours", **fields | model_fields)


def write_troubled(folder, trouble):
    """`colours`, but from the swatch 4.png on it never ends, or takes 2 GiB, or asks for 4 PiB.

    Each shard is one swatch.
    """
    write_colours(folder, shard_size=1, output={"name": "scores"})
    constants = {
        "one": [1],
        "level": 4.0,
        "much": {"hangs": 2**62, "grows": 2**29, "overreaches": 2**50}[trouble],
    }
    node = helper.make_node
    nodes = [
        node("ReduceMean", ["image"], ["scores"], axes=[2, 3], keepdims=0),
        node("ReduceMin", ["image"], ["least"], keepdims=0),
        node("GreaterOrEqual", ["least", "level"], ["is_late"]),
        node("Cast", ["is_late"], ["late"], to=TensorProto.INT64),
        node("Mul", ["late", "much"], ["amount"]),
    ]
    if trouble == "hangs":
        scalars = [
            helper.make_tensor_value_info(name, kind, [])
            for name, kind in (
                ("turn", TensorProto.INT64),
                ("go", TensorProto.BOOL),
                ("old", TensorProto.FLOAT),
            )
        ]
        results = [
            helper.make_tensor_value_info(name, kind, [])
            for name, kind in (("go_on", TensorProto.BOOL), ("new", TensorProto.FLOAT))
        ]
        steps = [node("Identity", ["go"], ["go_on"]), node("Sin", ["old"], ["new"])]
        body = helper.make_graph(steps, "turn", scalars, results)
        nodes.append(node("Loop", ["amount", "is_late", "least"], ["waste"], body=body))
    else:
        nodes += [
            node("Add", ["amount", "one"], ["shape"]),
            node("Expand", ["least", "shape"], ["copies"]),
            node("ReduceMax", ["copies"], ["waste"], keepdims=0),
        ]
    values = [
        numpy_helper.from_array(np.array(value, np.float32 if name == "level" else np.int64), name)
        for name, value in constants.items()
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 8, 8])
    outputs = [
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 3]),
        helper.make_tensor_value_info("waste", TensorProto.FLOAT, []),
    ]
    write_onnx(folder / "colours.onnx", nodes, [image], outputs, values)


def write_laboured(folder, name="laboured", rows=256, **model_fields):
    """`colours`, with a layer named `slow` that multiplies a matrix of these rows by one of 512×512."""
    node = helper.make_node
    nodes = [
        node("ReduceMean", ["image"], ["scores"], "means", axes=[2, 3], keepdims=0),
        node("ReduceMin", ["image"], ["least"], "least", keepdims=0),
        node("Expand", ["least", "shape"], ["copies"], "copies"),
        node("MatMul", ["copies", "weights"], ["product"], "slow"),
        node("ReduceMax", ["product"], ["waste"], "most", keepdims=0),
    ]
    constants = {"shape": np.array([rows, 512]), "weights": np.ones((512, 512), np.float32)}
    outputs = [
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 3]),
        helper.make_tensor_value_info("waste", TensorProto.FLOAT, []),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 8, 8])
    values = [numpy_helper.from_array(value, key) for key, value in constants.items()]
    write_onnx(folder / f"{name}.onnx", nodes, [image], outputs, values)
    fields = {
        "model": {"format": "onnx", "source": f"{name}.onnx"},
        "output": {"name": "scores"},
        "labels": list(NAMES),
    }
    return write_manifest(folder, "model", name, extends="colours", **fields | model_fields)
