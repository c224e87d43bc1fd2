"""What a model's size costs besides the model: many classes, and a large checkpoint."""

import ctypes
import mmap
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import snapshot_download
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from benchmarks.common import context_of, modelassay, stack_and_weights
from modelassay.artifacts.known_hashes import SETTLED_NS
from modelassay.artifacts.store import blob_name
from modelassay.files import hash_file
from modelassay.runtimes.onnx_outline import field_header
from tests.support.colours import write_colours, write_manifest, write_onnx

_BART = "facebook/bart-large-mnli"


def _write_head(file: Path, classes: int) -> None:
    """One layer, from the pixels of 8×8 to the classes: the least that a model can do."""
    weights = np.random.default_rng(0).normal(0, 0.002, (192, classes)).astype(np.float32)
    nodes = [
        helper.make_node("Flatten", ["image"], ["pixels"]),
        helper.make_node("MatMul", ["pixels", "weights"], ["scores"]),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 8, 8])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", classes])
    write_onnx(file, nodes, [image], [scores], [numpy_helper.from_array(weights, "weights")])


def _widen_resnet(manifests: Path, classes: int) -> None:
    """With one more layer, from its 1,000 scores to the classes."""
    model = onnx.load(stack_and_weights("resnet-50-onnx", manifests.parent / "resnet")[1])
    weights = np.random.default_rng(0).normal(0, 0.03, (1000, classes)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "widening"))
    model.graph.node.append(helper.make_node("MatMul", [model.graph.output.pop().name, "widening"], ["wide"]))
    model.graph.output.append(helper.make_tensor_value_info("wide", TensorProto.FLOAT, ["batch", classes]))
    onnx.save(model, manifests / "resnet.onnx")


def classes(manifests: Path, rounds: int, counts: tuple[int, ...] = (1000, 4000)) -> None:
    print("20,000 classes")
    _widen_resnet(manifests, 20_000)
    _write_head(manifests / "head.onnx", 20_000)
    (folder := manifests.parent / "photos").mkdir()
    random = np.random.default_rng(0)
    for number in range(max(counts)):
        Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(folder / f"{number}.png")
    (manifests / "labels.txt").write_text("".join(f"{n}.png {n * 5}\n" for n in range(max(counts))))
    task, data = "image-classification", {"format": "image-list", "labels": "labels.txt", "classes": 20_000}
    write_manifest(manifests, "dataset", "noise", task=task, source=str(folder), **data)
    keys = {"task": task, "dataset": "noise", "framework": {"name": "onnxruntime"}}
    for name, steps in (("head", []), ("resnet", [{"resize": {"shorter_side": 224}}, "rescale"])):
        weights = {"format": "onnx", "source": f"{name}.onnx"}
        write_manifest(manifests, "model", name, model=weights, preprocess=["decode", *steps], **keys)
    for model, count in (("resnet", 200), *(("head", each) for each in counts)):
        run = context_of(modelassay("run", model, "--scenario", "none", "--limit", count)["run"])
        spans = run.store.run(run.id).spans
        stages = {each.name: each.total_ms / 1000 for each in spans if not each.stage}
        [after] = (each.total_ms / 1000 for each in spans if each.name == "postprocess")
        kept = sum(each.stat().st_size for each in run.workspace.run_folder(run.id).glob("shards/*.npy"))
        print(
            f"  {model}, {count:,} samples: post-processing {after / count * 1000:.2f} ms each, "
            f"{after / sum(stages.values()):.1%} of the run; {kept / 1e6:.0f} MB of outputs kept; "
            + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in stages.items()),
            flush=True,
        )


@contextmanager
def _kept_in_memory(files: Sequence[Path]) -> Iterator[None]:
    """Touch each page that has been read, and no other, ten times a second.

    A virtual machine may reclaim idle pages within seconds, with memory to spare. Those that are lost
    between the hash and the runtime's load would be read again.
    """
    mincore, done = ctypes.CDLL(None).mincore, threading.Event()
    mincore.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p

    def mapped(path: Path) -> np.ndarray:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        content.madvise(mmap.MADV_RANDOM)
        return np.frombuffer(content, np.uint8)

    def touch(contents: Sequence[np.ndarray]) -> None:
        while not done.wait(0.1):
            for content in contents:
                pages = content[:: mmap.PAGESIZE]
                flags = np.zeros(len(pages), np.uint8)
                mincore(content.ctypes.data, len(content), flags.ctypes.data)
                pages[flags & 1 == 1].sum()

    (toucher := threading.Thread(target=touch, args=[list(map(mapped, files))])).start()
    try:
        yield
    finally:
        done.set()
        toucher.join()


def _bytes_read(files: Sequence[Path], *arguments: object) -> np.ndarray:
    """By a command and all its processes: from the disk, with these files not in memory, and by `read`.

    The first counts a page once, be it mapped or read. The second counts every pass, and no mapped page.
    """

    def so_far() -> np.ndarray:
        counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        return np.array([int(counts["read_bytes"]), int(counts["rchar"])])

    for each in files:
        with each.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before = so_far()
    with _kept_in_memory(files):
        modelassay(*arguments)
    return so_far() - before


def _second_run(name: str, own: Sequence[Path], *arguments: object) -> None:
    """`own` are the user's files. The cache's copy is deleted afterwards."""
    time.sleep(SETTLED_NS / 1e9)
    arguments = ("run", *arguments, "--scenario", "none", "--limit", 2)
    run = context_of(modelassay(*arguments)["run"])
    copies = [run.cache.root / blob_name(each) for each in run.plan.weights.files.values()]
    largest = max(copies, key=lambda each: each.stat().st_size)
    size = largest.stat().st_size
    disk, passes = _bytes_read([*own, largest], *arguments) / size
    print(f"  {name}, {size / 1e9:.2f} GB: {disk:.2f} from the disk, {passes:.2f} by read", flush=True)
    for changed in [*own[:1], largest]:
        _flip_a_byte(changed)
        later = context_of(modelassay(*arguments)["run"])
        if changed == largest:
            assert hash_file(largest) == largest.name, "the cache's copy was not replaced"
        else:
            added = set(later.plan.weights.files.values()) - set(run.plan.weights.files.values())
            assert added == {hash_file(changed)}, "the change was missed"
            (run.cache.root / blob_name(added.pop())).unlink()
            _flip_a_byte(changed)
    print("    a changed byte is caught", flush=True)
    for each in (*own, largest):
        each.unlink()


def _flip_a_byte(path: Path) -> None:
    """The size and the time of modification stay."""
    status = path.stat()
    path.chmod(0o600)
    with path.open("r+b") as file:
        [old] = os.pread(file.fileno(), 1, at := status.st_size // 2 + 10_001)
        os.pwrite(file.fileno(), bytes([old ^ 1]), at)
    path.chmod(status.st_mode)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _add_ballast(file: Path, tensors: int = 120, size: int = 12_500_000) -> None:
    """A tensor at a time, since the onnx package would hold the file three times."""
    model, random = onnx.load(file), np.random.default_rng()

    def part(number: int) -> bytes:
        values = np.frombuffer(random.bytes(size), np.uint8)
        return onnx.GraphProto(
            initializer=[numpy_helper.from_array(values, f"{number:04}")]
        ).SerializeToString()

    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    header = field_header(onnx.ModelProto.GRAPH_FIELD_NUMBER, len(graph) + tensors * len(part(0)))
    with file.open("wb") as stream:
        stream.writelines(chain([model.SerializeToString(), header, graph], map(part, range(tensors))))


def checkpoint(manifests: Path, rounds: int) -> None:
    print("What a second run reads, Python's own files included, in times the size of the weights")
    write_colours(manifests)
    _add_ballast(file := manifests / "colours.onnx")
    _second_run("Inside an .onnx file", [file], "colours")
    rows = manifests.parent / "pairs.csv"
    rows.write_text(
        "premise,hypothesis,label\nIt rains.,It is wet.,entailment\nIt rains.,It is dry.,contradiction\n"
    )
    folder = Path(snapshot_download(_BART, allow_patterns=["*.json", "*.txt", "*.safetensors"]))
    local = shutil.copytree(folder, manifests.parent / "bart")
    _second_run("Safetensors in a folder", [local / "model.safetensors"], local, "--dataset", rows)
    _second_run("Safetensors from the hub", [], f"hf://{_BART}", "--dataset", rows)
