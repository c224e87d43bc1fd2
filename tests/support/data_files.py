"""The bytes of small datasets, in each format."""

import io
import json
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def json_lines(*records):
    return "".join(f"{json.dumps(each)}\n" for each in records)


def parquet(features=None, **columns):
    buffer, table = io.BytesIO(), pyarrow.table(columns)
    if features:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, buffer)
    return buffer.getvalue()


def idx(array):
    kind = {"uint8": 8, "int32": 12, "float32": 13}[array.dtype.name]
    head = struct.pack(f">HBB{array.ndim}I", 0, kind, array.ndim, *array.shape)
    return head + array.astype(array.dtype.newbyteorder(">")).tobytes()


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def pack(files, kind="zip"):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    else:
        with tarfile.open(fileobj=buffer, mode=f"w:{kind.removeprefix('tar')}") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def coco(*changes, **parts):
    """Two photos, and a box on the first for each change to a plain one."""
    box = {"id": 1, "image_id": 7, "category_id": 13, "bbox": [10, 20, 30, 40]}
    content = {
        "images": [
            {"id": 7, "file_name": "a.jpg", "width": 100, "height": 80},
            {"id": 9, "file_name": "sub\\b.jpg"},
        ],
        "categories": [{"id": 1, "name": "person"}, {"id": 13, "name": "stop sign"}],
        "annotations": [box | each for each in changes or [{}]],
    }
    return json.dumps(content | parts, indent=1)


def squad(**change):
    question = {"id": "q1", "question": " Who? ", "answers": [{"text": "Zoë"}, {"text": "Zoë did"}]}
    other = {"id": "q2", "question": "What?", "answers": [{"text": "NA"}]}
    paragraphs = [{"context": "Zoë did.", "qas": [question | change]}, {"context": "NA", "qas": [other]}]
    return json.dumps({"data": [{"paragraphs": [each]} for each in paragraphs]}, indent=1, ensure_ascii=False)
