"""Samples of any task from the rows of a table, or of all the Parquet files of a split."""

import json
import math
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, count
from pathlib import Path
from typing import Any

from modelassay.datasets.tables import read_rows
from modelassay.errors import InputError, ManifestError, Problem, listing
from modelassay.protocols import Contents, DatasetFiles, DatasetFormat, Sample


class _Unfit(ValueError):
    """Says what a cell should be."""


def _text(cell: Any) -> str:
    if not isinstance(cell, str):
        raise _Unfit("is not text")
    return cell


def _items(cell: Any) -> list[Any]:
    """A spreadsheet has no lists, so there the items are parted by spaces."""
    if not (items := cell.split() if isinstance(cell, str) else cell) or not isinstance(items, list):
        raise _Unfit("holds no list")
    return items


def _class(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, str | int | float) or cell != cell or not str(cell).strip():
        raise _Unfit("holds no label")
    return str(cell)


def _number(cell: Any) -> float:
    try:
        number = float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise _Unfit("holds no number")
    return number


def _fields(cell: Any) -> Any:
    # JSON's objects are read as pairs.
    return dict(cell) if isinstance(cell, tuple) else cell


def _texts(cell: Any) -> list[str]:
    """One, several, or the hub's form of SQuAD's answers."""
    cell = fields.get("text") if isinstance(fields := _fields(cell), dict) else cell
    texts = [
        str(each) if type(each) is int else each for each in (cell if isinstance(cell, list) else [cell])
    ]
    if not texts or not all(_text(each).strip() for each in texts):
        raise _Unfit("holds no label")
    return texts


def tag_names(tags: Sequence[Any], classes: Sequence[str]) -> list[str]:
    spelt = list(map(str, tags))
    if not all(each.isdecimal() for each in spelt):
        return spelt
    if max(map(int, spelt)) >= len(classes):
        raise ValueError(f'holds the tag {max(map(int, spelt))}, which "classes" gives no name')
    return [classes[int(each)] for each in spelt]


def _sample(files: DatasetFiles, position: int, cells: dict[str, Any]) -> Sample:
    contents, role = files.contents, "label"
    try:
        match contents.label:
            case "tags":
                label: Any = tag_names(_items(cells[role]), files.classes)
            case "none":
                label = None
            case kind:
                label = {"class": _class, "number": _number, "texts": _texts}[kind](cells[role])
        sample = Sample(str(position), label, group=str(cells["group"]).strip() if "group" in cells else None)
        if contents.medium != "text":
            role = contents.medium
            return _with_file(files, sample, _fields(cells[role]))
        parts: dict[str, Any] = {}
        for role in contents.parts:
            parts[role] = (
                list(map(_text, _items(cells[role]))) if contents.label == "tags" else _text(cells[role])
            )
            if contents.label == "tags" and len(parts[role]) != len(label):
                raise _Unfit(f"has {len(parts[role])} words for {len(label)} tags")
    except ValueError as error:
        raise _Unfit(f'"{files.columns.get(role, role)}" {error} here; mend or remove the row') from None
    return replace(sample, content=parts["text"] if list(parts) == ["text"] else parts)


def _with_file(files: DatasetFiles, sample: Sample, cell: Any) -> Sample:
    """The hub stores its bytes. Elsewhere it is a path from the table's folder."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return replace(sample, content=cell)
    path = posixpath.normpath(
        posixpath.join(posixpath.dirname(files.name), _text(cell).strip().replace("\\", "/"))
    )
    if path.startswith(("/", "../")):
        raise _Unfit("leaves the table's folder")
    return replace(sample, id=path)


def _stored_classes(files: DatasetFiles) -> Sequence[str]:
    """The hub's Parquet files name a list's numbers in their metadata."""
    import pyarrow.parquet

    try:
        with files.tree.open(files.name) as stream:
            metadata = pyarrow.parquet.read_schema(pyarrow.BufferReader(stream.read())).metadata
        feature = json.loads(metadata[b"huggingface"])["info"]["features"][
            files.columns.get("label", "label")
        ]
        return list(map(str, (feature[0] if isinstance(feature, list) else feature["feature"])["names"]))
    except (pyarrow.ArrowException, OSError, ValueError, LookupError, TypeError):
        return ()


def _samples(files: DatasetFiles, positions: Iterator[int]) -> Iterator[Sample]:
    if files.contents.label == "tags" and not files.classes:
        files = replace(files, classes=_stored_classes(files))
    roles = [*files.contents.roles, *["group"] * ("group" in files.columns)]
    for line, cells in read_rows(files.tree, files.name, [files.columns.get(role, role) for role in roles]):
        try:
            yield _sample(files, next(positions), dict(zip(roles, cells, strict=True)))
        except _Unfit as error:
            raise ManifestError(Problem(Path(files.tree.describe(files.name)), line, str(error))) from None


def _read_split(files: DatasetFiles) -> Iterator[Sample]:
    every = sorted(name for name in files.tree.names() if name.endswith(".parquet"))
    if not (names := [name for name in every if fnmatchcase(name, str(files.include))]):
        raise InputError(
            f'"include" fits no Parquet file of {files.tree.describe("")}; it has {listing(every) or "none"}'
        )
    positions = count()
    return chain.from_iterable(_samples(replace(files, name=name), positions) for name in names)


def _holds(contents: Contents) -> bool:
    return contents.label not in ("boxes", "tensor") and contents.medium != "tensors"


TABLE = DatasetFormat(_holds, False, [], ["columns"], lambda files: _samples(files, count()))
PARQUET = DatasetFormat(_holds, True, ["include"], ["columns"], _read_split)
