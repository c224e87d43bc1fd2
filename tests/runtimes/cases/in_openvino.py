"""The cases that run inside the OpenVINO stack. The argument is a folder of .tflite files."""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
from runtimes import known
from runtimes.cases.recorder import Recorder, count_busy_threads

from modelassay.runtimes.openvino import RUNTIME

recorder = Recorder(RUNTIME)
recorder.refuse_network()
record = partial(recorder.record, feeds=known.MIXER_FEEDS)

# Loading is what imports OpenVINO, as in a run.
for case, file in {"onnx": "mixer", "external-data": "split", "quantised": "quantised"}.items():
    record(case, "onnx", f"{file}.onnx")
record("idle-ends", "onnx", "idle-ends.onnx")
record("foreign", "onnx", "foreign.onnx")
record("cuda", "onnx", "mixer.onnx", accelerator="cuda")
for precision in ("bfloat16", "float16"):
    record(precision, "onnx", "mixer.onnx", precision=precision)
for case in ("tflite", "no-signature", "eight-bits"):
    record(case, "tflite", Path(sys.argv[1], f"{case}.tflite"))
if sys.platform == "linux":
    feeds = {"right": np.ones((256, 1024), np.float32)}
    model = record("one-thread", "onnx", "heavy.onnx", feeds=feeds, threads=1)
    recorder.results["one-thread"] = {"busy": count_busy_threads(model, feeds)}

import openvino as ov  # noqa: E402
from openvino import opset13 as ops  # noqa: E402


def record_ir(case, model, feeds=known.MIXER_FEEDS):
    ov.save_model(model, f"{case}.xml", compress_to_fp16=False)
    record(case, "openvino-ir", f"{case}.xml", feeds=feeds)


record_ir("openvino-ir", ov.Core().read_model("mixer.onnx"))
record_ir("idle-ends-ir", ov.Core().read_model("idle-ends.onnx"))
for name in ("bare", "short"):
    shutil.copy("openvino-ir.xml", f"{name}.xml")
Path("short.bin").write_bytes(Path("openvino-ir.bin").read_bytes()[:100])
record("no-weights", "openvino-ir", "bare.xml")
record("cut-short", "openvino-ir", "short.xml")

pixels, plain = ops.parameter([-1, 3, 16, 16], np.float32, name="pixels"), ([1, 1], [0, 0], [0, 0], [1, 1])
hidden = ops.convolution(pixels, known.FIRST, *plain, name="first")
hidden = ops.group_convolution(ops.relu(hidden), known.SECOND.reshape(2, 3, 4, 3, 3), *plain, name="second")
record_ir("convolutional", ov.Model(ops.reduce_mean(hidden, [2, 3]), [pixels]), known.IMAGES)

rows, ROWS = ops.parameter([-1, 32], ov.Type.bf16, name="input"), {"input": known.MIXER_FEEDS["left"]}
record_ir("half", ov.Model(ops.add(ops.add(rows, rows), rows), [rows]), ROWS)

rows = ops.parameter([4, 32], np.float32, name="input")
total = ops.add(ops.read_value(np.zeros((4, 32), np.float32), "total", np.float32, [4, 32]), rows)
record_ir("stateful", ov.Model([ops.result(total)], [ops.assign(total, "total")], [rows]), ROWS)
recorder.save()
