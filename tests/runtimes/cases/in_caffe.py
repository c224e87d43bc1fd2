"""The cases that run inside the Caffe stack."""

from pathlib import Path

import numpy as np
from runtimes import known
from runtimes.cases.recorder import Recorder

from modelassay.runtimes.caffe import RUNTIME
from support.caffe_files import caffemodel

MIXER = f"""
layer {{ name: "in" type: "Input" top: "right" top: "left"
        input_param {{ shape {{ dim: 10 dim: 32 }} shape {{ dim: 10 dim: 32 }} }} }}
layer {{ name: "sum" type: "Eltwise" bottom: "right" bottom: "left" top: "mixed"
        eltwise_param {{ coeff: [1, -2] }} }}
layer {{ name: "dense" type: "InnerProduct" bottom: "mixed" top: "scores"
        inner_product_param {{ num_output: 3 bias_term: false }} }}
layer {{ name: "norm" type: "BatchNorm" bottom: "scores" top: "scores"
        batch_norm_param {{ eps: {known.EPSILON} }} }}
layer {{ name: "drop" type: "Dropout" bottom: "scores" top: "scores" }}
"""
HALVES = """
layer { name: "drop" type: "Slice" bottom: "mixed" top: "a" top: "b" slice_param { slice_point: 16 } }
"""
# Caffe stores sums, and last what to divide them by.
WEIGHTS = {"dense": [known.KERNEL.T], "norm": [known.MEAN * 4, known.VARIANCE * 4, [4]]}

recorder = Recorder(RUNTIME)


def record(case, graph=MIXER, weights=WEIGHTS, feeds=known.MIXER_FEEDS, **request):
    Path("net.prototxt").write_text(graph)
    Path("net.caffemodel").write_bytes(weights if isinstance(weights, bytes) else caffemodel(**weights))
    return recorder.record(case, "caffemodel", "net.caffemodel", feeds, graph="net.prototxt", **request)


record("caffemodel")
record("cuda", accelerator="cuda")
record("training-norm", MIXER.replace("eps:", "use_global_stats: false eps:"))
record("training-dropout", MIXER.replace('"Dropout"', '"Dropout" include { phase: TRAIN }'))
record("partial", weights={"dense": WEIGHTS["dense"]})
record("renamed", MIXER.replace('name: "dense"', 'name: "fc"'))
record("other-shapes", weights=WEIGHTS | {"dense": [np.ones((3, 16))]})
record("no-weights", weights=b"<html>Not found</html>")
record("forked", MIXER.replace('"Dropout"', '"Wobble"'))
record("two-ends", MIXER + HALVES)
record("inner", MIXER + HALVES, output_names=["mixed", "b"])
record("misspelt", output_names=["score"])
recorder.save()
