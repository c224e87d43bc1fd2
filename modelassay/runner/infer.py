"""Predictions for every sample of some shards."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.errors import RunError, listing
from modelassay.files import hash_bytes
from modelassay.protocols import Json, Prepared
from modelassay.runner.expectations import survey
from modelassay.runner.export import check_export
from modelassay.runner.job import Job, deliver, outputs_file, predictions_file, shard_file
from modelassay.runner.session import Session, read_shard
from modelassay.runner.spans import Recorder
from modelassay.runner.supervisor import PROGRESS_MARK

# The position in the shard, the id and the tensors.
_Ready = tuple[int, str, Prepared]


def infer(job: Job) -> Json:
    assert job.workload
    span, surroundings = Recorder(), survey(job.workload)
    with span("load"):
        session = Session(job.workload)
    description = surroundings | {"runtime": session.model.settings, "export": None}
    if job.probes:
        with span("check export"):
            description["export"] = check_export(session, Path(job.probes))
    for index in job.shards:
        result, outputs = predict(session, read_shard(shard_file(index)), span)
        buffer = io.BytesIO()
        np.save(buffer, outputs)
        deliver(outputs_file(index), buffer.getvalue())
        # Last: a shard whose predictions exist is finished.
        deliver(predictions_file(index), json.dumps(result | description | {"spans": span.drain()}))
    return {}


def predict(
    session: Session, samples: Iterable[tuple[str, bytes]], span: Recorder
) -> tuple[Json, NDArray[Any]]:
    """The predictions and the outputs, in the order of the samples."""
    predictions: dict[int, Json] = {}
    rows: dict[int, NDArray[Any]] = {}
    for batch in _batches(session, samples, span):
        output, answers = session.answer([prepared for *_, prepared in batch], span)
        _refuse_non_finite(output, batch)
        for (position, sample_id, prepared), row, answer in zip(batch, output, answers, strict=True):
            rows[position] = row.copy()
            predictions[position] = {
                "id": sample_id,
                "truncated": prepared.truncated,
                "output_sha256": hash_bytes(row.tobytes()),
                "answer": answer,
            }
        print(f"\n{PROGRESS_MARK}{len(batch)}", flush=True)
    size, reason = session.batching()
    order = "by length within a shard" if _is_padded(session) else "as in the dataset"
    result = {
        "predictions": [predictions[position] for position in sorted(predictions)],
        "batching": {"size": size, "reason": reason, "order": order},
    }
    return result, np.stack([rows[position] for position in sorted(rows)])


def _is_padded(session: Session) -> bool:
    return session.modality.padding_mask is not None


def _batches(session: Session, given: Iterable[tuple[str, bytes]], span: Recorder) -> Iterator[list[_Ready]]:
    def prepared() -> Iterator[_Ready]:
        for position, (sample_id, content) in enumerate(given):
            with span("preprocess"):
                sample = session.prepare(sample_id, content, span)
            yield position, sample_id, sample

    samples = prepared()
    if mask := session.modality.padding_mask:
        # Neighbours in length waste little on padding.
        samples = iter(sorted(samples, key=lambda ready: len(ready[2].tensors[mask])))
    samples = chain([next(samples)], samples)
    size, _ = session.batching()
    while batch := list(islice(samples, size)):
        yield batch


def _refuse_non_finite(output: NDArray[Any], batch: list[_Ready]) -> None:
    # Minus infinity is a fair log-probability; the others would be ranked as if they were scores.
    flat = output.reshape(len(batch), -1)
    faulty = np.isnan(flat).any(axis=1) | ~np.isfinite(flat.max(axis=1))
    if faulty.any():
        ids = listing(sample_id for (_, sample_id, _), bad in zip(batch, faulty, strict=True) if bad)
        raise RunError(
            f"the model gave NaN or infinity for sample {ids}; check the weights and the pre-processing"
        )
