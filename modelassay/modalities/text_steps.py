"""The step of a text pipeline."""

from dataclasses import dataclass
from typing import Literal

MAX_TOKENS = 1 << 20


@dataclass(frozen=True)
class Tokenize:
    # Special tokens count towards it.
    max_length: int = 512
    padding: Literal["longest", "max_length"] = "longest"
    lowercase: bool = False
    special_tokens: bool = True
    attention_mask: bool = True
    source: str | None = None
    member: str | None = None
    sha256: str | None = None

    def __post_init__(self) -> None:
        if not 3 <= self.max_length <= MAX_TOKENS:
            raise ValueError(f'"max_length" must be from 3 to {MAX_TOKENS} tokens')
