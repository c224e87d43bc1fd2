"""A model's answers for inputs that have no labels. They pass through the stages of a run that isn't kept."""

import io
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.artifacts.sources import Place, Sources
from modelassay.artifacts.trees import FolderTree
from modelassay.datasets.images import is_photo
from modelassay.datasets.shards import Index
from modelassay.datasets.tables import read_rows
from modelassay.errors import InputError, ManifestError, Problem
from modelassay.files import decode_text
from modelassay.pipeline import stages
from modelassay.pipeline.drafting.checkpoints import IMAGES, TEXTS
from modelassay.pipeline.drafting.datasets import TABLE_ENDINGS, choose_columns
from modelassay.pipeline.drafting.resolving import Hints, resolve
from modelassay.pipeline.launchers.direct import direct_launcher
from modelassay.pipeline.local import infer_all, passing_run
from modelassay.pipeline.planning import class_names, freeze
from modelassay.pipeline.published import warn_of
from modelassay.protocols import Json, Sample
from modelassay.registry import DATASET_FORMATS, MODALITIES
from modelassay.runner.job import outputs_file, predictions_file
from modelassay.spec.catalog import SUFFIXES
from modelassay.spec.dataset import Dataset
from modelassay.spec.model import Model
from modelassay.spec.origins import model_entry
from modelassay.spec.request import Request
from modelassay.spec.settings import Settings
from modelassay.workspace import Workspace

log = logging.getLogger(__name__)

_TEXT_ENDINGS = (".txt", ".md", *TABLE_ENDINGS)


def predict_inputs(
    folders: Sequence[str | os.PathLike[str]],
    model: str,
    inputs: Sequence[str | Path],
    hints: Hints,
    workspace: Workspace,
    *,
    top: int,
    stack: str | None,
    target: str | None,
) -> list[Json]:
    """For a model of text, a `str` is a text, and only a `Path` is read."""
    if not inputs or top < 1:
        raise InputError('give at least one input, and a "top" of 1 or more')
    task = (TEXTS if _seems_text(inputs[0]) else IMAGES, "by the first input")
    [model] = resolve(folders, [model], None, replace(hints, columns={}, task=task), workspace).models
    entry = model_entry(folders, model, [Path(model)] * model.lower().endswith(SUFFIXES))
    is_text = MODALITIES[entry.manifest.task].contents.medium == "text"
    samples = list(_texts(inputs, hints) if is_text else _files(inputs))
    if not samples:
        raise InputError(f"there is nothing to classify in {inputs[0]}")
    request = Request.look_up(
        folders,
        model,
        Settings(scenario="none"),
        dataset=_stand_in(entry.manifest),
        stack=stack,
        target=target,
    )
    with Sources(workspace) as sources:
        names = class_names(request.lineage, sources)

    with direct_launcher(request.target, "predict") as launcher, passing_run(request, workspace) as run:
        with run.stage("provision"):
            run.store.save_plan(
                run.id, freeze(request, workspace, unlabelled=Index(FolderTree(Path()), samples))
            )
        warn_of(run.plan.contradictions, request.model, entry)
        stages.provision(run, None)
        infer_all(run, stages.fetch(run), launcher)
        shards = range(len(run.plan.data.shards))
        rows = [row for index in shards for row in run.read_json(predictions_file(index))["predictions"]]
        outputs = [
            row
            for index in shards
            for row in np.load(io.BytesIO(run.artifacts.read(run.key(outputs_file(index)))))
        ]
    if truncated := sum(row["truncated"] for row in rows):
        log.warning("%d of %d texts were cut to the tokenizer's max_length", truncated, len(rows))
    labels = _labels(names, outputs[0].size, request.model.output.label_offset or 0)
    scores = np.maximum(
        np.stack(outputs).reshape(len(outputs), -1).astype(np.float64), np.finfo(np.float64).min
    )
    is_coarse = request.model.precision != "float32" or outputs[0].itemsize < 4
    rated = zip(samples, scores, _probabilities(scores, 2e-2 if is_coarse else 1e-4), strict=True)
    return [_prediction(*each, labels, top) for each in rated]


def _seems_text(first: str | Path) -> bool:
    if isinstance(first, str):
        return not os.path.exists(first)  # noqa: PTH110
    names = FolderTree(first).names() if first.is_dir() else [first.name]
    return all(name.lower().endswith(_TEXT_ENDINGS) for name in names)


def _stand_in(model: Model) -> Dataset:
    contents = MODALITIES[model.task].contents
    formats = (name for name in DATASET_FORMATS.names() if DATASET_FORMATS[name].holds(contents))
    plain = next(name for name in formats if not DATASET_FORMATS[name].required_keys)
    return Dataset(kind="dataset", name="inputs", task=model.task, format=plain, source=".")


def _below(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} doesn't exist; check the path")
    return [path / name for name in FolderTree(path).names()] if path.is_dir() else [path]


def _files(inputs: Sequence[str | Path]) -> Iterator[Sample]:
    for given in map(Path, inputs):
        yield from (Sample(str(file), "") for file in _below(given) if file == given or is_photo(file.name))


def _texts(inputs: Sequence[str | Path], hints: Hints) -> Iterator[Sample]:
    for given in inputs:
        if isinstance(given, str):
            yield Sample(given, "", given)
            continue
        for file in _below(given):
            if file.name.lower().endswith(TABLE_ENDINGS):
                yield from _rows(file, hints)
            else:
                yield Sample(str(file), "", decode_text(file.read_bytes(), file))


def _rows(file: Path, hints: Hints) -> Iterator[Sample]:
    place = Place(FolderTree(file.parent), file.name)
    column = choose_columns(place, ["text"], hints.columns)["text"]
    for line, [text] in read_rows(place.tree, place.name, [column]):
        if not isinstance(text, str):
            raise ManifestError(Problem(file, line, f'"{column}" is not text here; mend or remove the row'))
        yield Sample(f"{file}:{line}", "", text)


def _labels(names: Sequence[str] | None, outputs: int, offset: int) -> list[str]:
    """The model's own names, or else the numbers that a dataset would give its classes."""
    if names and len(names) == outputs:
        return list(names)
    if names and len(names) != outputs - max(offset, 0):
        raise InputError(f'the model gives {outputs} scores for {len(names)} class names; mend "labels"')
    known = names or [str(output - offset) for output in range(max(offset, 0), outputs)]
    return [*(f"(output {output})" for output in range(offset)), *known]


def _probabilities(scores: NDArray[Any], rounding: float) -> NDArray[Any]:
    # Many models end in a softmax, and a second one would flatten what they say.
    if scores.min() >= 0 and np.abs(scores.sum(axis=1) - 1).max() < rounding:
        return scores
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _prediction(
    sample: Sample, scores: NDArray[Any], probabilities: NDArray[Any], labels: Sequence[str], top: int
) -> Json:
    best = [
        {"label": labels[index], "score": float(scores[index]), "probability": float(probabilities[index])}
        for index in np.argsort(-scores, kind="stable")[:top]
    ]
    return {"input": sample.id, **best[0], "top": best}
