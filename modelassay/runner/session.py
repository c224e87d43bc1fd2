"""A loaded model with its pipeline."""

import json
import pkgutil
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from modelassay.errors import InputError, ModelassayError
from modelassay.profiles import PREDICT
from modelassay.protocols import (
    Json,
    LoadRequest,
    Modality,
    Pipeline,
    Prepared,
    Preprocessing,
    Runtime,
    Span,
    Tensors,
    TensorSpec,
)
from modelassay.runner import feeds
from modelassay.runner.job import SHARD_INDEX, Workload


def read_shard(path: str) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        for position, sample_id in enumerate(json.loads(archive.read(SHARD_INDEX))):
            yield sample_id, archive.read(str(position))


class Session:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.threads = workload.thread_count
        self.runtime: Runtime = pkgutil.resolve_name(workload.runtime)
        self.modality: Modality = pkgutil.resolve_name(workload.modality)
        self.use_steps(workload.steps, workload.layout)
        self.request = LoadRequest(
            workload.format,
            Path(workload.model_path).absolute(),
            workload.task,
            self.threads,
            workload.accelerator,
            workload.precision,
            workload.providers,
            workload.tuning,
            (Path(workload.builder[0]).absolute(), workload.builder[1]) if workload.builder else None,
            input_names=list(workload.input_names.values()),
            output_names=[workload.output_name] if workload.output_name else [],
        )
        try:
            self.model = self.runtime.load(self.request)
        except (ModelassayError, ModuleNotFoundError, MemoryError):
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".strip()
            raise InputError(
                f'the model can\'t be loaded as {workload.format}; check "format" and "source". {cause}'
            ) from error

    def use_steps(self, steps: Sequence[tuple[str, Json]], layout: str | None) -> None:
        instances = [self.modality.steps[name](**options) for name, options in steps]
        self.preprocessing = Preprocessing(instances, layout, self.workload.dtype)
        tokenizer = Path(self.workload.tokenizer_path) if self.workload.tokenizer_path else None
        self.pipeline: Pipeline = self.modality.pipeline(self.preprocessing, tokenizer)
        self._bound: dict[str, TensorSpec] = {}

    def prepare(self, sample_id: str, content: bytes, span: Span) -> Prepared:
        try:
            prepared = self.pipeline.prepare(content, span)
        except InputError as error:
            raise InputError(f"sample {sample_id}: {error}; mend it, or take it out of the dataset") from None
        if not self._bound:
            optional = self.modality.optional_tensors
            self._bound = feeds.bind(self.model.inputs, prepared.tensors, optional, self.workload.input_names)
        return prepared

    def feeds(self, samples: Sequence[Prepared]) -> Tensors:
        batch = self.pipeline.collate(samples)
        return {spec.name: feeds.fit(batch[tensor], spec) for tensor, spec in self._bound.items()}

    def output(self, outputs: Tensors, samples: int) -> NDArray[Any]:
        """The chosen output, without the rows that padded the batch."""
        output = feeds.choose_output(outputs, self.workload.output_name)
        rows = self.fixed_batch_size or samples
        if output.ndim == 0 or len(output) != rows:
            raise InputError(
                f"for {rows} samples the model gives the shape {list(output.shape)}; "
                "it must give a row for each"
            )
        return output[:samples]

    def answer(self, samples: Sequence[Prepared], span: Span) -> tuple[NDArray[Any], list[Json]]:
        """The chosen output, and each sample's prediction."""
        with span("collate"):
            batch = self.feeds(samples)
        with span(PREDICT):
            outputs = self.model.run(batch)
        with span("postprocess"):
            output = self.output(outputs, len(samples))
            return output, self.pipeline.postprocess(output)

    @property
    def fixed_batch_size(self) -> int | None:
        return feeds.fixed_batch_size(self.model.inputs)

    def batching(self) -> tuple[int, str]:
        """The batch size and the reason for it. Known once a sample has been prepared."""
        asked, fixed, mask = self.workload.batch_size, self.fixed_batch_size, self.modality.padding_mask
        if asked and fixed and asked > fixed:
            raise InputError(
                f"the model's input is fixed at a batch of {fixed}; ask for that or fewer, not {asked}"
            )
        if asked:
            return asked, "asked for"
        if self.model.batch_sensitive:
            return 1, "the model's outputs depend on the batch"
        if mask and mask not in self._bound:
            return 1, "the model takes no mask for padding"
        if fixed:
            return fixed, "fixed by the model"
        return self.modality.default_batch_size(self.preprocessing), "the default"
