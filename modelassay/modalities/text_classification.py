"""One class for each text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelassay.errors import InputError
from modelassay.modalities import text_changes
from modelassay.modalities.classification import best_classes
from modelassay.modalities.text_steps import Tokenize
from modelassay.protocols import Json, Medium, Modality, Prepared, Preprocessing, Span, Tensors


class TextPipeline:
    """Every runtime gets its ids from the same library and the same file."""

    def __init__(self, step: Tokenize, tokenizer_file: Path) -> None:
        from tokenizers import Tokenizer

        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer_file))
        except Exception as error:
            raise InputError(
                f"the tokenizer is not a tokenizer.json file ({error}); check its source"
            ) from None
        self._step = step
        padding = self._tokenizer.padding or {}
        self._pad_id = padding.get("pad_id", 0)
        self._length = step.max_length if step.padding == "max_length" else 0
        # The file may hold a limit, padding and dropout of its own, left over from training.
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(step.max_length)
        if getattr(self._tokenizer.model, "dropout", None):
            self._tokenizer.model.dropout = None

    def prepare(self, content: bytes, span: Span) -> Prepared:
        with span("tokenize"):
            try:
                text = content.decode()
            except UnicodeDecodeError:
                raise InputError("the text holds half of a surrogate pair") from None
            encoding = self._tokenizer.encode(
                text.lower() if self._step.lowercase else text, add_special_tokens=self._step.special_tokens
            )
        if not encoding.ids:
            raise InputError("the text gives no token")
        tensors = {
            "input_ids": np.array(encoding.ids, np.int64),
            "attention_mask": np.array(encoding.attention_mask, np.int64),
            "token_type_ids": np.array(encoding.type_ids, np.int64),
        }
        return Prepared(tensors, truncated=bool(encoding.overflowing))

    def walk(self, content: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
        yield "tokenize", self.prepare(content, lambda _: nullcontext()).tensors["input_ids"]

    def collate(self, samples: Sequence[Prepared]) -> Tensors:
        length = max(self._length, *(len(sample.tensors["input_ids"]) for sample in samples))
        batch = {}
        for name in samples[0].tensors:
            batch[name] = np.full(
                (len(samples), length), self._pad_id if name == "input_ids" else 0, np.int64
            )
            for row, sample in zip(batch[name], samples, strict=True):
                row[: len(sample.tensors[name])] = sample.tensors[name]
        if not self._step.attention_mask:
            # What a model assumes when it gets no mask. An exported one must be given something.
            batch["attention_mask"][:] = 1
        return batch

    def postprocess(self, output: NDArray[Any]) -> list[Json]:
        return best_classes(output)


class TextClassification:
    medium: Medium = "text"
    steps: Mapping[str, type] = {"tokenize": Tokenize}
    metrics: Sequence[str] = ("accuracy", "macro_f1", "top1", "top5")
    default_metrics: Sequence[str] = ("accuracy", "macro_f1")
    default_layout: str | None = None
    padding_mask: str | None = "attention_mask"
    optional_tensors: Sequence[str] = ("attention_mask", "token_type_ids")
    published_files: Sequence[str] = (text_changes.TOKENIZER_CONFIG, text_changes.MODEL_CONFIG)
    diagnosis_needs: Sequence[str] = ()
    contradictions = staticmethod(text_changes.contradictions)
    candidates = staticmethod(text_changes.candidates)
    mistakes = staticmethod(text_changes.mistakes)

    def complete(self, steps: Sequence[Any]) -> Sequence[Any]:
        return steps

    def check(self, preprocessing: Preprocessing) -> Iterator[tuple[int, str]]:
        if len(preprocessing.steps) > 1:
            yield 1, "the text is already tokenized; remove this step"

    def needs(self, preprocessing: Preprocessing) -> Sequence[str]:
        return ["tokenizers<1"]

    def input_shape(self, preprocessing: Preprocessing) -> Sequence[int] | None:
        [step] = preprocessing.steps
        return [step.max_length] if step.padding == "max_length" else None

    def default_batch_size(self, preprocessing: Preprocessing) -> int:
        [step] = preprocessing.steps
        # Unmasked padding would make a text's scores depend on the longest in its batch.
        return 16 if step.attention_mask or step.padding == "max_length" else 1

    def pipeline(self, preprocessing: Preprocessing, tokenizer: Path | None) -> TextPipeline:
        assert tokenizer
        return TextPipeline(preprocessing.steps[0], tokenizer)


MODALITY: Modality = TextClassification()
