"""What happens to models between one night and the next."""

import hashlib
import json
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support.colours import write_manifest, write_onnx

RIGHT = np.eye(3)
# Takes green for blue.
WORSE = np.array([[1, 0, 0], [0, 0, 1], [0, 0, 1]])

_SLOW_PATCH = """
import time, onnxruntime
run = onnxruntime.InferenceSession.run
def slower(*arguments, **keywords):
    began = time.perf_counter()
    result = run(*arguments, **keywords)
    until = time.perf_counter() + {extra} * (time.perf_counter() - began)
    while time.perf_counter() < until:
        pass
    return result
onnxruntime.InferenceSession.run = slower
"""


def write_mixer(path, weights):
    """For `colours`: the channels' means, times these weights."""
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["means", "weights"], ["scores"]),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 8, 8])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 3])
    write_onnx(
        path, nodes, [image], [scores], [numpy_helper.from_array(weights.astype(np.float32), "weights")]
    )


def release_kernels(index, version, extra):
    """A version of the package `assay-kernels`, which makes ONNX Runtime take this share longer."""
    about = f"assay_kernels-{version}.dist-info"
    files = {
        "assay_kernels.py": _SLOW_PATCH.format(extra=extra),
        "assay_kernels.pth": "import assay_kernels\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: assay-kernels\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{about}/RECORD"])
    (folder := index / "assay-kernels").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"assay_kernels-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(name), text)
    links = (
        f'<a href="{each.name}#sha256={hashlib.sha256(each.read_bytes()).hexdigest()}">{each.name}</a>'
        for each in folder.glob("*.whl")
    )
    (folder / "index.html").write_text("\n".join(links))


def write_floating_stack(folder, index):
    """The stack `newest`, which takes the newest `assay-kernels`."""
    release_kernels(index, "1.0", extra=0)
    keys = {"packages": ["onnxruntime==1.32.0", "onnx", "assay-kernels"], "index": index.as_uri()}
    write_manifest(folder, "stack", "newest", framework="onnxruntime", floating=True, **keys)


@contextmanager
def webhook():
    """Yields a server with the `url`, the `status` that it answers, and the bodies that it has `received`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.status, server.received = f"http://127.0.0.1:{server.server_port}/s3cret", 200, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
