"""The cosine of two texts' embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from modelassay.errors import InputError
from modelassay.modalities.stepping import with_axes
from modelassay.modalities.text_steps import Tokenize
from modelassay.modalities.texts import TextModality, TextPipeline
from modelassay.protocols import Contents, Json, Prepared, Preprocessing, Tensors

_OUTPUT = "last_hidden_state"
_PARTS = ("text1", "text2")


@dataclass(frozen=True)
class Pool:
    # "none" is for a model that pools by itself.
    method: Literal["mean", "first", "last", "max", "none"] = "mean"

    def __call__(self, tokens: NDArray[Any]) -> Any:
        if self.method in ("first", "last"):
            return tokens[0 if self.method == "first" else -1]
        return tokens.mean(axis=0) if self.method == "mean" else tokens.max(axis=0)


class _Pipeline(TextPipeline):
    is_object = True

    def encode(self, value: Json) -> Prepared:
        first, second = (TextPipeline.encode(self, value[part]) for part in _PARTS)
        return Prepared(first.tensors, first.truncated or second.truncated, [second.tensors])

    def postprocess(self, outputs: Tensors, sample: Prepared) -> float:
        if self.decoder.method == "none":
            first, second = with_axes(outputs, _OUTPUT, "features").astype(np.float64)
        else:
            states = with_axes(outputs, _OUTPUT, "tokens", "features").astype(np.float64)
            first, second = (
                self.decoder(tokens[: len(row["input_ids"])])
                for tokens, row in zip(states, sample.rows, strict=True)
            )
        if not (lengths := np.linalg.norm(first) * np.linalg.norm(second)):
            raise InputError("an embedding is all zeros, and has no cosine; check the weights")
        return float(first @ second / lengths)


class SentenceSimilarity(TextModality):
    contents = Contents("text", "number", _PARTS)
    steps: Mapping[str, type] = {"tokenize": Tokenize}
    decoders: Mapping[str, type] = {"pool": Pool}
    metrics = ("spearman", "pearson")
    default_metrics = ("spearman",)

    def outputs(self, preprocessing: Preprocessing) -> Sequence[str]:
        return (_OUTPUT,)

    def pipeline(self, preprocessing: Preprocessing, tokenizer: Path | None) -> _Pipeline:
        return _Pipeline(preprocessing, tokenizer)


MODALITY = SentenceSimilarity()
