"""The prompts of queries and passages, and a cross-encoder's decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from modelassay.protocols import Json
from modelassay.tasks.common.text_steps import Prompt, WithCandidates

QUERY, PASSAGE, CANDIDATES = "query", "passage", "candidates"
PLAIN = "{text}"
# How many passages an answer ranks, which is the most that a metric reads.
DEPTH = 100
# sentence-transformers' manual has `encode_document` fall back on these, but it never does.
PASSAGE_ALIASES = ("passage", "corpus")
# Those of BGE and its descendants, by the model's language.
BGE_PREFIXES = {
    "en": {QUERY: "Represent this sentence for searching relevant passages: ", PASSAGE: ""},
    "zh": {QUERY: "为这个句子生成表示以用于检索相关文章\uff1a", PASSAGE: ""},
}
# Those that publishers give only on their cards: E5's, Nomic's and BGE's.
KNOWN_PREFIXES = (
    {QUERY: "query: ", PASSAGE: "passage: "},
    {QUERY: "search_query: ", PASSAGE: "search_document: "},
    *BGE_PREFIXES.values(),
)


def saved_prefixes(prompts: Mapping[str, str]) -> dict[str, str]:
    """By role, as `encode_query` and `encode_document` choose them. Neither takes the default prompt."""
    return {QUERY: prompts.get("query") or "", PASSAGE: prompts.get("document") or ""}


@dataclass(frozen=True)
class Prompts:
    """Puts queries and passages into templates of their own, in the place of `{text}`."""

    query: str = PLAIN
    passage: str = PLAIN

    def __post_init__(self) -> None:
        Prompt(self.query)
        Prompt(self.passage)

    def applied(self, role: str, text: str) -> str:
        return Prompt(getattr(self, role))(text)

    def prefix(self, role: str) -> str:
        return str(getattr(self, role)).partition(PLAIN)[0]


def prompts_among(steps: Sequence[Any]) -> Prompts | None:
    return next((step for step in steps if isinstance(step, Prompts)), None)


@dataclass(frozen=True, kw_only=True)
class Rerank(WithCandidates):
    """The model scores a query with each of its best candidates in `source`, which is a TREC run file."""

    # How many of each query's best candidates are ranked.
    depth: int = DEPTH

    def __post_init__(self) -> None:
        if self.depth < 1:
            raise ValueError('"depth" must be at least 1')


def passages_in(sample: Json) -> Sequence[tuple[str, str]]:
    """The id and text of each that a cross-encoder scores. An input of `predict` has one, with no id."""
    return sample[CANDIDATES] if CANDIDATES in sample else [("", sample[PASSAGE])]
