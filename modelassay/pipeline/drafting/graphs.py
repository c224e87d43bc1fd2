"""What a Caffe network and a frozen TensorFlow graph state, read without their frameworks."""

import posixpath
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from modelassay.artifacts.sources import Place
from modelassay.errors import InputError, listing
from modelassay.protocols import TensorSpec
from modelassay.runtimes.onnx_file import Message, parse
from modelassay.runtimes.prototxt import Network, read_network
from modelassay.spec.source import Source

# The outputs of TensorFlow's Object Detection API, by the name that the step `corners` has for each.
DETECTIONS = {role: f"detection_{role}" for role in ("boxes", "classes", "scores")}
# Fields of GraphDef, NodeDef, a map's entry, AttrValue, TensorShapeProto and its Dim.
_NODE, _NAME, _OP, _ATTRIBUTE, _KEY, _VALUE, _TYPE, _SHAPE, _DIMENSION, _SIZE = 1, 1, 2, 5, 1, 2, 6, 7, 2, 1
_DTYPES = {1: "float32", 2: "float64", 4: "uint8"}


def find_prototxt(source: Source, weights: Place) -> tuple[Source, Network]:
    """The one beside the weights that is for inference. Of several, the one that is named as they are."""
    networks, faults = {}, []
    # A folder on a disk may have any number of others below it.
    path = None if source.member else source.address
    names = (
        sorted(each.name for each in path.parent.iterdir())
        if isinstance(path, Path)
        else weights.tree.names()
    )
    for name in names:
        if "/" not in name and name.lower().endswith(".prototxt"):
            with weights.tree.open(name) as stream:
                text = stream.read().decode(errors="replace")
            try:
                networks[name] = read_network(text, weights.tree.describe(name))
            except InputError as error:
                faults.append(error)
    if not networks:
        raise next(iter(faults), None) or InputError(
            f"{weights} holds weights without their network; put its deploy .prototxt in the same folder"
        )
    stem = PurePosixPath(weights.name).stem
    stems = {name: PurePosixPath(name).stem.replace("deploy", "").strip("-_.") for name in networks}
    alike = [name for name in networks if stems[name] == stem] or [
        name for name in networks if stems[name] and stem.startswith(f"{stems[name]}_iter_")
    ]
    if len(found := alike or list(networks)) > 1:
        raise InputError(
            f"{weights} may belong to any of {listing(found)}; rename its own to {stem}.prototxt"
        )
    key = "member" if source.member else "source"
    beside = posixpath.join(posixpath.dirname(getattr(source, key)), found[0])
    return source.model_copy(update={key: beside}), networks[found[0]]


def frozen_tensors(file: Place) -> tuple[Sequence[TensorSpec], Sequence[TensorSpec]]:
    """Its placeholders, and those of its nodes that are known as outputs by their names."""
    with file.tree.open(file.name) as stream:
        content = memoryview(stream.read())
    try:
        nodes = {str(node[_NAME][0], "utf-8"): node for node in map(parse, parse(content)[_NODE])}
        inputs = [
            _placeholder(name, node) for name, node in nodes.items() if bytes(node[_OP][0]) == b"Placeholder"
        ]
    except (LookupError, ValueError):
        nodes = {}
    if not nodes:
        raise InputError(f"{file} is no frozen graph of TensorFlow; name a binary GraphDef, or a checkpoint")
    if not inputs:
        raise InputError(
            f'{file} has no placeholder; write a manifest whose "input" names the tensor to feed'
        )
    return inputs, [TensorSpec(name) for name in DETECTIONS.values() if name in nodes]


def _number(varints: Sequence[memoryview]) -> int:
    return sum((byte & 127) << 7 * at for each in varints[:1] for at, byte in enumerate(each))


def _placeholder(name: str, node: Message) -> TensorSpec:
    entries = map(parse, node[_ATTRIBUTE])
    values = {bytes(entry[_KEY][0]): parse(entry[_VALUE][0]) for entry in entries}
    shapes = values[b"shape"][_SHAPE] if b"shape" in values else ()
    sizes = [_number(parse(each)[_SIZE]) for shape in shapes for each in parse(shape)[_DIMENSION]]
    # A free size is -1.
    shape = tuple(size if 0 < size < 2**63 else None for size in sizes)
    return TensorSpec(name, _DTYPES.get(_number(values[b"dtype"][_TYPE])), shape or None)
