"""What the tasks that answer in text share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from modelassay.modalities.stepping import with_axes
from modelassay.protocols import Json, Sample, Tensors

TOKENS = "tokens"
Normalizer = Literal["none", "basic", "whisper-english"]


@dataclass(frozen=True, kw_only=True)
class Generate:
    max_new_tokens: int = 128
    # 1 is greedy. There is no sampling, which would give another figure each time.
    beams: int = 1
    # Applied to labels and answers alike, when they are scored.
    normalizer: Normalizer = "none"

    def __post_init__(self) -> None:
        if min(self.max_new_tokens, self.beams) < 1:
            raise ValueError('"max_new_tokens" and "beams" must be at least 1')

    def __call__(self, outputs: Tensors, tokenizer: Any) -> Json:
        row = with_axes(outputs, TOKENS, "tokens")[0]
        tokens = row[row >= 0].tolist()
        return {
            "text": tokenizer.decode(tokens, skip_special_tokens=True),
            "tokens": tokens,
            "at_limit": len(tokens) >= self.max_new_tokens,
        }


def with_normalizer(samples: Sequence[Sample], normalizer: Normalizer) -> list[Sample]:
    """As part of the label, it keeps runs with different normalisers from being ranked together."""
    return [replace(each, label={"texts": each.label, "normalizer": normalizer}) for each in samples]


def limit_notes(answers: Sequence[Json]) -> Iterator[str]:
    if count := sum(each.get("at_limit", False) for each in answers):
        yield f"{count} of {len(answers)} answers reached max_new_tokens."
