"""Caffe's trained LeNet as an ONNX file, with MNIST digits: a real model that is quick under emulation."""

import gzip

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from support.caffe_files import varint
from support.colours import write_manifest, write_onnx

_SHAPES = [(20, 1, 5, 5), (20,), (50, 20, 5, 5), (50,), (500, 800), (500,), (10, 500), (10,)]


def _weights(caffemodel):
    """Each blob is protobuf's field 5, packed floats, and the layers come in order."""
    position = 0
    for index, shape in enumerate(_SHAPES):
        count = int(np.prod(shape))
        header = b"\x2a" + varint(4 * count)
        position = caffemodel.index(header, position) + len(header)
        yield numpy_helper.from_array(
            np.frombuffer(caffemodel, "<f4", count, position).reshape(shape), f"w{index}"
        )
        position += 4 * count


def write_lenet(folder, data, digits):
    node, pool = helper.make_node, {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        node("Conv", ["image", "w0", "w1"], ["a"]),
        node("MaxPool", ["a"], ["b"], **pool),
        node("Conv", ["b", "w2", "w3"], ["c"]),
        node("MaxPool", ["c"], ["d"], **pool),
        node("Flatten", ["d"], ["e"]),
        node("Gemm", ["e", "w4", "w5"], ["f"], transB=1),
        node("Relu", ["f"], ["g"]),
        node("Gemm", ["g", "w6", "w7"], ["scores"], transB=1),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 28, 28])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 10])
    weights = list(_weights((data / "caffe-lenet/lenet_iter_10000.caffemodel").read_bytes()))
    write_onnx(folder / "lenet.onnx", nodes, [image], [scores], weights)
    pixels = np.frombuffer(
        gzip.decompress((data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8
    )
    labels = gzip.decompress((data / "mnist/t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    for index in range(digits):
        file = folder / "digits" / str(labels[index]) / f"{index}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.reshape(-1, 28, 28)[index]).save(file)
    task = {"task": "image-classification"}
    write_manifest(folder, "dataset", "digits", **task, format="class-folders", source="digits", classes=10)
    write_manifest(
        folder,
        "model",
        "lenet",
        **task,
        framework={"name": "onnxruntime"},
        model={"format": "onnx", "source": "lenet.onnx"},
        preprocess=[
            {"decode": {"color": "L"}},
            {"center_crop": {"size": 28}},
            {"rescale": {"divide_by": 256}},
        ],
        dataset="digits",
    )
