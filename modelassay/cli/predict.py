"""`predict`."""

import re
from argparse import Namespace
from pathlib import Path

from modelassay.analysis.tables import Table
from modelassay.cli.output import print_blocks, print_json
from modelassay.errors import InputError
from modelassay.pipeline.drafting.resolving import Hints
from modelassay.pipeline.predicting import predict_inputs
from modelassay.workspace import Workspace

_FILE_NAME = re.compile(
    r"\S+\.(?i:jpe?g|png|webp|bmp|gif|tiff?|txt|[ct]sv|jsonl|parquet)|\.{0,2}/\S+/\S*|\./\S*"
)
_SHOWN_CHARACTERS = 60


def _input(argument: str) -> str | Path:
    """A misspelt file must not be classified as a text."""
    try:
        if argument and Path(argument).exists():
            return Path(argument)
    except (OSError, ValueError):
        return argument
    if _FILE_NAME.fullmatch(argument) and "://" not in argument:
        raise InputError(f"{argument} doesn't exist; check the path, or if it is a text, put it in a file")
    return argument


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return (
        line
        if len(line) <= _SHOWN_CHARACTERS
        else f"{line[: _SHOWN_CHARACTERS // 2]}…{line[1 - _SHOWN_CHARACTERS // 2 :]}"
    )


def predict(arguments: Namespace) -> int:
    found = predict_inputs(
        arguments.manifests,
        arguments.model,
        list(map(_input, arguments.inputs)),
        Hints(arguments.columns, builder=arguments.builder),
        Workspace.from_environment(),
        top=arguments.top,
        stack=arguments.stack,
        target=arguments.target,
    )
    if arguments.json:
        print_json({"predictions": found})
        return 0
    rows = [
        ["" if rank else _shortened(each["input"]), _shortened(guess["label"]), f"{guess['probability']:.1%}"]
        for each in found
        for rank, guess in enumerate(each["top"])
    ]
    print_blocks(Table(["input", "class", "probability"], rows, range(2, 3)))
    return 0
