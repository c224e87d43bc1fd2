from collections.abc import Iterator, Mapping

from modelassay.protocols import Change, Preprocessing, Published
from modelassay.tasks.common.changes import with_step
from modelassay.tasks.common.embedding_changes import EmbeddingDiagnoser, saved_prompts
from modelassay.tasks.retrieval.steps import (
    KNOWN_PREFIXES,
    PASSAGE,
    PASSAGE_ALIASES,
    PLAIN,
    Prompts,
    prompts_among,
    saved_prefixes,
)

_PROMPTS = "prompts"


def _prefixed(prefixes: Mapping[str, str]) -> Change:
    words = " and ".join(f'"{prefix}" before each {role}' for role, prefix in prefixes.items() if prefix)
    step = Prompts(**{role: prefix + PLAIN for role, prefix in prefixes.items()})
    return with_step(Prompts, _PROMPTS, f"put {words}", step, -1)


class _Diagnoser(EmbeddingDiagnoser):
    def candidates(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        yield from super().candidates(preprocessing, published)
        if own := prompts_among(preprocessing.steps):
            yield with_step(Prompts, _PROMPTS, "put nothing before queries and passages", None, -1)
            swapped = Prompts(own.passage, own.query)
            yield with_step(Prompts, _PROMPTS, "swap the prompts of queries and passages", swapped, -1)
        saved = saved_prompts(published)
        stated = saved_prefixes(saved)
        yield from map(_prefixed, [stated] if any(stated.values()) else KNOWN_PREFIXES)
        # Its authors may have asked for one of these by name.
        yield from (_prefixed(stated | {PASSAGE: saved[name]}) for name in PASSAGE_ALIASES if name in saved)


DIAGNOSER = _Diagnoser()
