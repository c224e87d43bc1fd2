"""What MXNet's symbol file states."""

import json
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

from modelassay.errors import InputError
from modelassay.protocols import TensorSpec
from modelassay.runtimes.selection import numbered

MAX_SYMBOL_BYTES = 64 << 20
# Their second input is the label, which only training reads.
_LOSS = re.compile(r"Softmax|(Softmax|SVM|\w+Regression)Output")
# MXNet names a layer's parameters so, and Gluon marks them.
_WEIGHT = re.compile(r".*(weight|bias|gamma|beta|(moving|running)_(mean|var)|_parameters)")
_GLUON_MARK = "__lr_mult__"


@dataclass(frozen=True)
class Symbol:
    """Only the file of parameters says for certain which variables are no inputs."""

    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    weights: Sequence[str]
    labels: Sequence[str]


def read_symbol(file: IO[bytes], where: str) -> Symbol:
    content = file.read(MAX_SYMBOL_BYTES + 1)
    if len(content) > MAX_SYMBOL_BYTES:
        raise InputError(f"{where} is over {MAX_SYMBOL_BYTES >> 20} MiB; name the network's -symbol.json")
    try:
        return _symbol(json.loads(content), where)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{where} is no whole symbol file of MXNet; name the -symbol.json that was saved with the weights"
        ) from None


def _attributes(node: Any) -> Any:
    # Each was the key in some release.
    return node.get("param", {}) | node.get("attr", {}) | node.get("attrs", {})


def _symbol(graph: Any, where: str) -> Symbol:
    nodes, read = graph["nodes"], {operator.index(head[0]) for head in graph["heads"]}
    for node in nodes:
        if node["op"] == "Dropout" and _attributes(node).get("mode") == "always":
            raise InputError(
                f'{where} keeps {node["name"]} in training mode; export it again without mode="always"'
            )
        sources = node["inputs"][:1] if _LOSS.fullmatch(node["op"]) else node["inputs"]
        read.update(operator.index(source[0]) for source in sources)
    inputs, weights, labels = [], [], []
    for position, node in enumerate(nodes):
        if node["op"] != "null":
            continue
        name, attributes = str(node["name"]), _attributes(node)
        if position not in read:
            labels.append(name)
        elif _GLUON_MARK in attributes or _WEIGHT.fullmatch(name):
            weights.append(name)
        else:
            sides = [int(each) for each in re.findall(r"-?\d+", attributes.get("__shape__", ""))]
            inputs.append(TensorSpec(name, None, tuple(size if size > 0 else None for size in sides) or None))
    return Symbol(inputs, list(map(TensorSpec, numbered("output", len(graph["heads"])))), weights, labels)
