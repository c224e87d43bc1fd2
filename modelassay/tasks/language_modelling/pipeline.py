"""How well a model predicts each next token.

A sample is a window of token ids, so a long text can be sharded and sampled, and runs are comparable only
where their tokens and windows are the same, as perplexities are.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from modelassay.errors import InputError
from modelassay.protocols import FORMERLY, Contents, Json, Prepared, Preprocessing, Sample, Tensors
from modelassay.tasks.common.custom import Custom
from modelassay.tasks.common.language import FAMILY
from modelassay.tasks.common.long_texts import LongTexts
from modelassay.tasks.common.stepping import with_axes
from modelassay.tasks.common.text_steps import Tokenize
from modelassay.tasks.common.texts import TextModality, TextPipeline, row_of
from modelassay.tasks.common.tokenizer_files import open_tokenizer
from modelassay.tasks.language_modelling.reference import ModellingReference

# Neighbours share an article, so that many windows of a lone text count as one group.
_NEIGHBOURS = 8
_TOKENS_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class TokenizeWithStride(Tokenize):
    """Cuts a text into windows. Every token but the first is scored once, in the first that holds it."""

    # The tokens in a window.
    max_length: int = 1024
    # How far each window lies after the last. The default is half a window.
    stride: int | None = None
    # What the tokenizer puts before a text takes the place of the first token of each later window.
    start_token: bool = field(default=True, metadata={FORMERLY: False})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stride is None:
            object.__setattr__(self, "stride", self.max_length // 2)
        if not 1 <= (self.stride or 0) < self.max_length:
            raise ValueError(
                '"stride" must be from 1 to below "max_length", or some tokens would go unscored'
            )


def windows(tokens: int, length: int, stride: int) -> Iterator[tuple[int, int, int]]:
    """Where each begins, scores from, and ends. Every token but the first is scored once."""
    begin, scored_to = 0, 1
    while scored_to < tokens:
        end = min(begin + length, tokens)
        yield begin, scored_to, end
        begin, scored_to = begin + stride, end


class _Pipeline(TextPipeline):
    is_object = True

    def encode(self, value: Json) -> Prepared:
        return Prepared(row_of(value["ids"]), context=value["scored"])

    def postprocess(self, outputs: Tensors, sample: Prepared) -> Json:
        ids, logits = sample.tensors["input_ids"], with_axes(outputs, "logits", "tokens", "vocabulary")[0]
        if len(logits) < len(ids) or ids.max() >= logits.shape[1]:
            raise InputError("the model doesn't score each token of this tokenizer; check that they match")
        loss = 0.0
        # In parts that stay in the processor's cache.
        for start in range(len(ids) - sample.context, len(ids), _TOKENS_AT_ONCE):
            wanted = ids[start : start + _TOKENS_AT_ONCE]
            scores = logits[start - 1 : start - 1 + len(wanted)].astype(np.float32)
            scores -= scores.max(axis=1, keepdims=True)
            totals = np.log(np.exp(scores).sum(axis=1, dtype=np.float64))
            loss += float((totals - scores[np.arange(len(wanted)), wanted]).sum())
        if not loss / sample.context < 700:
            raise InputError("the model gives a token no chance at all; check that the tokenizer is its own")
        return {"perplexity": math.exp(loss / sample.context), "loss": loss, "tokens": sample.context}


class LanguageModelling(TextModality):
    contents = Contents("text", "none")
    family = FAMILY
    pipeline = _Pipeline
    steps: Mapping[str, type] = {"tokenize": TokenizeWithStride}
    references: Mapping[str, type] = {"transformers": ModellingReference}
    default_metrics = ("perplexity",)
    # A window's scores take 200 MB at GPT-2's sizes.
    batch_size = 1

    def transformers_class(self, config: Any, generates: bool) -> str:
        own = str((config.architectures or ["AutoModel"])[0])
        # transformers would load it as a decoder that sees the token which it is to predict.
        if own.endswith("ForMaskedLM") or config.is_encoder_decoder:
            raise InputError(
                f"a {own} doesn't predict from left to right, so it has no perplexity; use a decoder"
            )
        return "AutoModelForCausalLM"

    def check(self, preprocessing: Preprocessing) -> Iterator[tuple[int, str]]:
        for index, step in enumerate(preprocessing.steps):
            if isinstance(step, Custom):
                yield index, "the text is cut into windows before it reaches the stack; change the dataset"
        yield from super().check(preprocessing)

    def with_texts(self, content: str, change: Callable[[str], str]) -> str:
        """A window has its token ids, and no text is tokenized again."""
        return content

    def adapt(
        self, samples: Sequence[Sample], preprocessing: Preprocessing, tokenizer: Callable[[], Path]
    ) -> Sequence[Sample]:
        [step], encoder = preprocessing.steps, open_tokenizer(tokenizer()).tokenizer
        found, marked = [], encoder.encode("a", add_special_tokens=step.special_tokens and step.start_token)
        start = marked.ids[: [*marked.special_tokens_mask, 0].index(0)]
        long_texts = LongTexts(encoder)
        for sample in samples:
            text = str(sample.content).lower() if step.lowercase else str(sample.content)
            ids = long_texts.ids(text, special_tokens=step.special_tokens)
            for number, (begin, first, end) in enumerate(windows(len(ids), step.max_length, step.stride)):
                group = sample.group or sample.id if len(samples) > 1 else str(number // _NEIGHBOURS)
                own_start = start[: first - begin]
                content = {
                    "ids": [*own_start, *ids[begin + len(own_start) : end]],
                    "scored": end - first,
                    "text": encoder.decode(ids[first:end]),
                }
                found.append(Sample(f"{sample.id}:{first}-{end - 1}", None, content, group))
        if not found:
            raise InputError("no text has two tokens, so there is none to predict; give a longer one")
        return found


MODALITY = LanguageModelling()
