"""Reading a model's file whole, within the limit of its kind."""

import json
from typing import Any

from modelassay.errors import InputError
from modelassay.protocols import Tree

# Of a checkpoint's JSON files. The index of a large mixture of experts takes some 20 MiB.
MAX_SETTINGS_BYTES = 64 << 20
# Of each of a tokenizer's files. Gemma's tokenizer.json, of 262,144 tokens, takes 32 MiB.
MAX_TOKENIZER_BYTES = 256 << 20
# The offsets of protobuf and of FlatBuffers reach no further.
MAX_GRAPH_BYTES = 2 << 30
_GRAPH_REMEDY = (
    "check that it is the model's file, or export the model with its weights in a file of their own"
)


def _size_within(tree: Tree, name: str, most: int, remedy: str) -> int:
    if (size := tree.size(name)) > most:
        amount = f"{most >> 30} GiB" if most >> 30 else f"{most >> 20} MiB"
        raise InputError(f"{tree.describe(name)} is over {amount}; {remedy}")
    return size


def read_within(tree: Tree, name: str, most: int, remedy: str) -> bytes:
    size = _size_within(tree, name, most, remedy)
    with tree.open(name) as file:
        return file.read(size)


def require_small_graph(tree: Tree, name: str) -> None:
    _size_within(tree, name, MAX_GRAPH_BYTES, _GRAPH_REMEDY)


def require_small_tokenizer(tree: Tree, name: str) -> None:
    _size_within(tree, name, MAX_TOKENIZER_BYTES, "save the tokenizer again, or get another copy")


def read_graph(tree: Tree, name: str) -> bytes:
    return read_within(tree, name, MAX_GRAPH_BYTES, _GRAPH_REMEDY)


def read_settings_bytes(tree: Tree, name: str) -> bytes:
    return read_within(tree, name, MAX_SETTINGS_BYTES, "save the checkpoint again, or get another copy")


def settings_text(tree: Tree, name: str) -> str:
    content = read_settings_bytes(tree, name)
    return content.decode(json.detect_encoding(content), "surrogatepass")


def read_json(tree: Tree, name: str, **options: Any) -> Any:
    """Raises ValueError where it is not JSON."""
    try:
        return json.loads(settings_text(tree, name), **options)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def unreadable(tree: Tree, name: str, error: ValueError) -> InputError:
    """The message of JSON's error has the line."""
    return InputError(
        f"{tree.describe(name)} can't be read ({error}); fix it (in a local copy, if it is remote), or get "
        "a whole copy"
    )
