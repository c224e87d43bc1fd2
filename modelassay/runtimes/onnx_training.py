"""Finding the operators of an ONNX file that were exported in training mode, which ONNX Runtime obeys."""

from pathlib import Path

from modelassay.errors import InputError
from modelassay.runtimes.onnx_file import GRAPH_INITIALIZER, TENSOR_NAME, Message, parse, read_graph

_GRAPH_NODE = 1
_NODE_INPUT, _NODE_OUTPUT, _NODE_OPERATOR, _NODE_ATTRIBUTE = 1, 2, 4, 5
_ATTRIBUTE_NAME, _ATTRIBUTE_INT, _ATTRIBUTE_TENSOR = 1, 3, 5
_TENSOR_INTS, _TENSOR_RAW = 5, 9
_ONE = b"\x01"


def _is_true(tensor: Message) -> bool:
    return tensor[_TENSOR_RAW] + tensor[_TENSOR_INTS] == [_ONE]


def _operator_in_training(graph: Message) -> str | None:
    initializers = map(parse, graph[GRAPH_INITIALIZER])
    true = {bytes(tensor[TENSOR_NAME][0]) for tensor in initializers if _is_true(tensor)}
    for node in map(parse, graph[_GRAPH_NODE]):
        operator = str(node[_NODE_OPERATOR][0], errors="replace")
        inputs = list(map(bytes, node[_NODE_INPUT]))
        attributes = {bytes(each[_ATTRIBUTE_NAME][0]): each for each in map(parse, node[_NODE_ATTRIBUTE])}
        match operator, inputs, attributes:
            case "Constant", _, {b"value": value} if _is_true(parse(value[_ATTRIBUTE_TENSOR][0])):
                true.add(bytes(node[_NODE_OUTPUT][0]))
            case "Identity", [source], _ if source in true:
                true.add(bytes(node[_NODE_OUTPUT][0]))
            case "Dropout", [_, _, training], _ if training in true:
                return operator
            case "BatchNormalization", _, {b"training_mode": mode} if mode[_ATTRIBUTE_INT] == [_ONE]:
                return operator
    return None


def refuse_training_mode(path: Path) -> None:
    try:
        with path.open("rb") as file:
            operator = _operator_in_training(read_graph(file))
    except (LookupError, ValueError):
        # It isn't ONNX, which ONNX Runtime says better.
        return
    if operator:
        raise InputError(
            f"the model was exported in training mode ({operator}); export it again for inference"
        )
