"""An input past each limit. A case writes its files in the current folder, and returns a command."""

import gzip
import io
import json
import struct
import tarfile
import zipfile
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import soundfile

from support import gguf_files
from support.checkpoints import checkpoint, headed
from support.colours import write_colours, write_manifest
from support.data_files import idx, npz, photo, write
from support.words import write_tokenizer, write_words

FOLDER = Path("manifests")
RUN = ["run", "m", "--scenario", "none"]
_BLOCK = bytes(1 << 24)


def _sparse(name, size, start=b""):
    with write(FOLDER / name, start).open("ab") as file:
        file.truncate(size)


def _gzipped_zeros(start, blocks):
    return gzip.compress(start) + gzip.compress(_BLOCK) * blocks


@cache
def _deflated_block():
    deflater = zlib.compressobj(wbits=-15)
    return deflater.compress(_BLOCK) + deflater.flush(zlib.Z_FULL_FLUSH)


def _zipped_zeros(name, blocks, stated=None):
    """Deflating them all would take longer than refusing them."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, _deflated_block() * blocks + b"\x03\x00")
        member = archive.getinfo(name)
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, stated or blocks * len(_BLOCK)
    return buffer.getvalue()


def _manifest(text):
    return ["check", str(write(FOLDER / "m.yaml", text))]


def _aliases(levels):
    return "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


def _chain():
    texts = (f"{{kind: target, name: t{n}, extends: t{n + 1}}}" for n in range(40))
    return _manifest("\n---\n".join(texts))


def _sweep(threads):
    write_colours(FOLDER)
    matrix = {"batch_size": list(range(1, 1001)), "threads": list(range(1, threads + 1))}
    write_manifest(FOLDER, "sweep", "s", models=["colours"], targets=["local-cpu"], matrix=matrix)
    return ["sweep", "s"]


def _data(data_format, files, model=(), **fields):
    """A number stands for a sparse file of that size."""
    write_colours(FOLDER)
    for name, content in files.items():
        if isinstance(content, int):
            _sparse(name, content, b"words " * 1000)
        else:
            write(FOLDER / name, content)
    source = next(iter(files)).partition("/")[0]
    fields = {"task": "image-classification", "format": data_format, "source": source} | fields
    write_manifest(FOLDER, "dataset", "d", **fields)
    write_manifest(FOLDER, "model", "m", extends="colours", dataset="d", **dict(model))
    return RUN


def _tar_bomb():
    member = tarfile.TarInfo("red/a.png")
    member.size = 1000 * len(_BLOCK)
    return _data("class-folders", {"x": _gzipped_zeros(member.tobuf(), 1001)})


def _idx(shape, blocks):
    start = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
    return _data("idx", {"x": _gzipped_zeros(start, blocks), "y": idx(np.uint8([0]))}, labels="y")


def _parquet(rows, size):
    """A value that is repeated is stored once."""
    zeros = pyarrow.array(np.zeros(rows, np.int8))
    columns = {"image": pyarrow.DictionaryArray.from_arrays(zeros, [bytes(size)]), "label": zeros}
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer := io.BytesIO(), store_schema=False)
    return _data("table", {"x": buffer.getvalue()})


def _bundle():
    return ["reproduce", write("x.assay", _zipped_zeros("bundle.json", 200)), "--yes"]


def _image():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 13_000, 13_000, 8, 2, 0, 0, 0))
    return _data("class-folders", {"x/red/a.png": b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", b"")})


def _clip(rate, channels, seconds):
    soundfile.write(buffer := io.BytesIO(), np.zeros((16, channels)), rate, format="FLAC")
    content = bytearray(buffer.getvalue())
    # The low 32 bits of the length that the header states.
    content[22:26] = struct.pack(">I", rate * seconds)
    write(FOLDER / "vocab.json", json.dumps({"A": 0, "|": 1, "<pad>": 2}))
    task, decoder = "speech-recognition", [{"ctc": {"source": "vocab.json"}}]
    _data("transcripts", {"x/a.flac": bytes(content), "x/transcripts.txt": "a A"}, task=task)
    weights = {"framework": {"name": "onnxruntime"}, "model": {"format": "onnx", "source": "colours.onnx"}}
    write_manifest(
        FOLDER, "model", "m", task=task, preprocess=["decode"], postprocess=decoder, dataset="d", **weights
    )
    return RUN


def _prototxt():
    weights = {"format": "caffemodel", "source": "colours.onnx", "graph": "net"}
    return _data(
        "class-folders",
        {"x/red/a.png": b"", "net": 5 << 20},
        {"framework": {"name": "caffe"}, "model": weights},
    )


def _drafted(name, size, start=b"", beside=None):
    """The draft of a model's file, or of the weights `beside` it."""
    _sparse(name, size, start)
    return ["new", str(write(FOLDER / beside, b"") if beside else FOLDER / name)]


def _gguf(start):
    return _drafted("m.gguf", 8 << 30, gguf_files.header({})[:16] + start)


def _settings(name):
    FOLDER.mkdir()
    folder = checkpoint(headed("BertModel", vocab_size=9), name=FOLDER / "bert", modules=[], tokenizer={})
    _sparse(f"bert/{name}", 8 << 30)
    return ["new", str(folder)]


def _for_task(task, model, data_format, files, **fields):
    """The model has only to be valid, since its data is read first."""
    _data(data_format, files, task=task, **fields)
    weights = {"framework": {"name": "onnxruntime"}, "model": {"format": "onnx", "source": "colours.onnx"}}
    write_manifest(FOLDER, "model", "m", task=task, dataset="d", **weights, **model)
    return RUN


def _boxes(data_format, ending, **fields):
    model = {"preprocess": ["decode"], "postprocess": ["yolo"], "labels": ["nut"]}
    files = {"x/a.jpg": photo(), f"y/a.{ending}": 1 << 30}
    return _for_task("object-detection", model, data_format, files, labels="y", **fields)


def _yaml(start):
    return ["new", "--dataset", str(write("data.yaml", start + "# a comment\n" * 100_000))]


def _text(*command):
    _sparse("x.txt", 8 << 30, b"words " * 1000)
    return [*command, str(FOLDER / "x.txt")]


def _input():
    (folder := FOLDER / "words").mkdir(parents=True)
    return _text("predict", str(write_words(folder)), "--task", "text-classification")


def _corpus():
    (folder := FOLDER / "words").mkdir(parents=True)
    write_tokenizer(folder)
    model = {"preprocess": [{"tokenize": {"source": "words/tokenizer.json"}}], "postprocess": ["pool"]}
    files = {"x/corpus.jsonl": 8 << 30, "x/queries.jsonl": '{"_id": 1, "text": "a"}', "x/qrels/test.tsv": ""}
    return _for_task("retrieval", model, "beir", files)


def _tokenizer(source):
    _sparse("words/tokenizer.json", 8 << 30)
    model = {"preprocess": [{"tokenize": {"source": source}}], "labels": ["a"]}
    return _for_task("text-classification", model, "table", {"x.csv": "text,label\na,a\n"})


def _arrow():
    command = _data("table", {"x": ""})
    _sparse("x", 8 << 30, b"ARROW1\0\0")
    return command


# By name: the case, and a part of its refusal.
BEFORE_THE_STACK = {
    "a manifest's size": (lambda: _sparse("m.yaml", 8 << 30) or ["check", "manifests"], "may be 1 MiB"),
    "nesting": (partial(_manifest, "a: " + "[\n" * 500_000), "nest more than 32 deep"),
    "values": (partial(_manifest, f"a: [{'x,' * 500_000}]"), "may hold 100,000 values"),
    "aliases": (partial(_manifest, _aliases(29)), "aliases expand too far"),
    "aliases in many manifests": (
        partial(_manifest, f"{_aliases(13)}---\n" * 3000),
        "aliases expand too far",
    ),
    "aliases of a long text": (
        partial(_manifest, f"a: &a {'x' * 500_000}\nb: [{'*a,' * 90_000}]"),
        "aliases expand too far",
    ),
    "extends": (_chain, "more than 32 deep"),
    "a sweep's cells": (partial(_sweep, 20), "more than 1,024 cells"),
    "a sweep's combinations": (partial(_sweep, 1000), "1,000,000 combinations"),
    "a zip's expansion": (lambda: _data("class-folders", {"x": _zipped_zeros("red/a", 200)}), "200-fold"),
    "a zip that understates it": (
        lambda: _data("class-folders", {"x": _zipped_zeros("red/a", 200, 9)}),
        "damaged",
    ),
    "a tar's expansion": (_tar_bomb, "200-fold"),
    "a text file": (partial(_data, "table", {"x": 8 << 30}), "limit of 1 GiB"),
    "a sample": (partial(_data, "class-folders", {"x/red/a.png": 8 << 30}), "limit of 1 GiB"),
    "a list of classes": (
        partial(_data, "class-folders", {"x/red/a.png": b"", "names": 1 << 30}, classes="names"),
        "limit of 16 MiB",
    ),
    "a file of arrays": (partial(_data, "npz", {"x": 8 << 30}), "limit of 4 GiB"),
    "an IDX header": (partial(_idx, [1 << 31] * 3, 1), "limit of 4 GiB"),
    "an IDX file's expansion": (partial(_idx, [200, 4096, 4096], 200), "200-fold"),
    "an NPZ file's expansion": (lambda: _data("npz", {"x": _zipped_zeros("label.npy", 200)}), "200-fold"),
    "an array's rows": (
        lambda: _data("npz", {"x": npz(**dict.fromkeys(["x", "label"], np.empty((1 << 40, 0))))}),
        "the most is 10,000,000",
    ),
    "Parquet's rows": (partial(_parquet, 10_000_001, 1), "the most is 10,000,000"),
    "Parquet's expansion": (partial(_parquet, 100_000, 200_000), "200-fold"),
    "a file of predictions": (partial(_text, "score"), "limit of 1 GiB"),
    "a VOC file": (partial(_boxes, "voc", "xml"), "limit of 16 MiB"),
    "a YOLO file": (partial(_boxes, "yolo", "txt", classes=["nut"]), "limit of 16 MiB"),
    "a BEIR corpus": (_corpus, "limit of 1 GiB"),
    "a text to predict from": (_input, "limit of 1 GiB"),
    "an Arrow file": (_arrow, "limit of 4 GiB"),
    "a workbook": (lambda: _data("table", {"x": _zipped_zeros("xl/workbook.xml", 200)}), "limit of 256 MiB"),
    "compressed text": (
        # 400 gzip members of 1.5 MiB each, which a reader joins into one text.
        lambda: _data("table", {"x": gzip.compress(b"words " * (1 << 18)) * 400}),
        "200-fold",
    ),
    "YOLO's data.yaml": (partial(_yaml, "names: [a]\n"), "limit of 1 MiB"),
    "an lm-eval task file": (partial(_yaml, "dataset_path: json\n"), "limit of 1 MiB"),
    "a checkpoint's config.json": (partial(_settings, "config.json"), "is over 64 MiB"),
    "an encoder's modules.json": (partial(_settings, "modules.json"), "is over 64 MiB"),
    "a tokenizer.json": (partial(_tokenizer, "words/tokenizer.json"), "tokenizer.json is over 256 MiB"),
    "a tokenizer's folder": (partial(_tokenizer, "words"), "tokenizer.json is over 256 MiB"),
    **{
        f"a .{ending} file": (partial(_drafted, f"m.{ending}", 8 << 30), "is over 2 GiB")
        for ending in ("onnx", "pb", "tflite", "jax")
    },
    "OpenVINO's .xml": (partial(_drafted, "m.xml", 8 << 30), "is over 128 MiB"),
    "MXNet's symbol": (partial(_drafted, "m-symbol.json", 8 << 30, beside="m-0000.params"), "is over 64 MiB"),
    "a draft's prototxt": (partial(_drafted, "m.prototxt", 8 << 30, beside="m.caffemodel"), "is over 4 MiB"),
    "a GGUF header": (partial(_gguf, struct.pack("<QQ", 1, 1 << 32)), "more than 256 MiB"),
    "a GGUF header's keys": (partial(_gguf, struct.pack("<Q", 1 << 20)), "more than 65,536 keys"),
    "a GGUF header's texts": (
        partial(_gguf, struct.pack("<QQIIQ", 1, 0, 9, 8, 1 << 23)),
        "more than 4,194,304 texts",
    ),
    "a bundle": (_bundle, "larger than a bundle's limit"),
}
IN_THE_STACK = {
    "an image's pixels": (_image, "more than 150,000,000 pixels"),
    "a clip's length": (partial(_clip, 48_000, 2, 3601), "longer than 60 minutes"),
    "a clip's values": (partial(_clip, 192_000, 8, 3000), "more than 400,000,000 values"),
    "a prototxt": (_prototxt, "is over 4 MiB"),
}
