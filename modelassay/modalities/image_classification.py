"""One class for each image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.errors import InputError
from modelassay.modalities import image_changes, image_recipes
from modelassay.modalities.classification import best_classes
from modelassay.modalities.image_steps import (
    MISREAD_LAYOUTS,
    STEPS,
    Decode,
    Normalize,
    Rescale,
    Resize,
    extent_after,
)
from modelassay.protocols import Json, Medium, Modality, Prepared, Preprocessing, Span, Tensors

TENSOR = "pixel_values"
_OPENCV = "opencv-python-headless"
_AXES = {"CHW": (2, 0, 1), "HWC": (0, 1, 2)}
_STEP_NAMES = {step_class: name for name, step_class in STEPS.items()}


class ImagePipeline:
    def __init__(self, preprocessing: Preprocessing) -> None:
        self._steps = [(_STEP_NAMES[type(step)], step) for step in preprocessing.steps]
        layout = str(preprocessing.layout)
        written_as, read_as = MISREAD_LAYOUTS.get(layout, (layout, layout))
        self._axes, self._read_axes = _AXES[written_as], _AXES[read_as]
        self._dtype = preprocessing.dtype or "float32"

    def prepare(self, content: bytes, span: Span) -> Prepared:
        value: Any = content
        for name, step in self._steps:
            with span(name):
                value = step(value)
        tensor = np.ascontiguousarray(value.transpose(self._axes), self._dtype)
        return Prepared({TENSOR: tensor.reshape([value.shape[axis] for axis in self._read_axes])})

    def walk(self, content: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
        value: Any = content
        for name, step in self._steps:
            yield name, (value := step(value))

    def collate(self, samples: Sequence[Prepared]) -> Tensors:
        images = [sample.tensors[TENSOR] for sample in samples]
        if len({image.shape for image in images}) > 1:
            raise InputError(
                'images of different sizes can\'t share a batch; add a crop, or set "batch_size: 1"'
            )
        return {TENSOR: np.stack(images)}

    def postprocess(self, output: NDArray[Any]) -> list[Json]:
        return best_classes(output)


class ImageClassification:
    medium: Medium = "file"
    steps: Mapping[str, type] = STEPS
    metrics: Sequence[str] = ("top1", "top5", "accuracy", "macro_f1")
    default_metrics: Sequence[str] = ("top1", "top5")
    default_layout: str | None = "CHW"
    padding_mask: str | None = None
    optional_tensors: Sequence[str] = ()
    published_files: Sequence[str] = (image_recipes.PROCESSOR_CONFIG, image_recipes.MODEL_CONFIG)
    diagnosis_needs: Sequence[str] = (_OPENCV,)
    contradictions = staticmethod(image_changes.contradictions)
    candidates = staticmethod(image_changes.candidates)
    mistakes = staticmethod(image_changes.mistakes)

    def complete(self, steps: Sequence[Any]) -> Sequence[Any]:
        library = steps[0].library if isinstance(steps[0], Decode) else "pillow"
        return [
            replace(step, library=step.library or library) if isinstance(step, Resize) else step
            for step in steps
        ]

    def check(self, preprocessing: Preprocessing) -> Iterator[tuple[int, str]]:
        first, *rest = preprocessing.steps
        if not isinstance(first, Decode):
            yield 0, 'an image pipeline starts with "- decode"; add it'
            return
        channels = 1 if first.color == "L" else 3
        for index, step in enumerate(rest, 1):
            if isinstance(step, Decode):
                yield index, "the image is already decoded; remove this step"
            if isinstance(step, Rescale | Normalize) and preprocessing.dtype == "uint8":
                yield index, 'this step gives fractions, which "dtype: uint8" would lose; remove one of them'
            if isinstance(step, Normalize) and {np.size(step.mean), np.size(step.std)} - {1, channels}:
                yield (
                    index,
                    f"{first.color} has {channels} channel(s); "
                    'give "mean" and "std" one value for each, or one for all',
                )

    def needs(self, preprocessing: Preprocessing) -> Sequence[str]:
        uses_opencv = any(getattr(step, "library", None) == "opencv" for step in preprocessing.steps)
        return ["pillow", _OPENCV] if uses_opencv else ["pillow"]

    def input_shape(self, preprocessing: Preprocessing) -> Sequence[int] | None:
        extent = extent_after(preprocessing.steps)
        return [*extent, 1 if preprocessing.steps[0].color == "L" else 3] if extent else None

    def default_batch_size(self, preprocessing: Preprocessing) -> int:
        return 8 if self.input_shape(preprocessing) else 1

    def pipeline(self, preprocessing: Preprocessing, tokenizer: Path | None) -> ImagePipeline:
        return ImagePipeline(preprocessing)


MODALITY: Modality = ImageClassification()
