"""What the tasks share that speak to a language model in text, whichever runtime serves it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from modelassay.protocols import Modality, Prepared, Preprocessing, Span, Tensors
from modelassay.tasks.common.language_batches import (
    REQUEST,
    TRUNCATED,
    Request,
    as_row,
    completions_in,
    likelihoods_in,
    padded,
)
from modelassay.tasks.common.prompting import with_prompt_texts
from modelassay.tasks.common.stepping import no_span

FAMILY = "language model"


class LanguagePipeline:
    """Subclass it, and give `requests` and `answer`."""

    def requests(self, content: bytes, span: Span) -> Sequence[Request]:
        """Those of one sample, all of one kind."""
        raise NotImplementedError

    def answer(self, results: Sequence[Any], content: bytes) -> Any:
        """From each request's Completion, or its list of Likelihoods, to anything that JSON can hold."""
        raise NotImplementedError

    def prepare(self, content: bytes, span: Span) -> Prepared:
        first, *others = ({REQUEST: as_row(each)} for each in self.requests(content, span))
        return Prepared(first, more_rows=others, context=content)

    def walk(self, content: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
        yield REQUEST, self.collate([self.prepare(content, no_span)])[REQUEST]

    def collate(self, samples: Sequence[Prepared]) -> Tensors:
        return {REQUEST: padded([row[REQUEST] for sample in samples for row in sample.rows])}

    def postprocess(self, outputs: Tensors, sample: Prepared) -> Any:
        read = completions_in if "completion" in outputs else likelihoods_in
        return self.answer(read(outputs), sample.context)


class LanguageModality(Modality):
    needs_language_model = True
    family: str | None = FAMILY
    # Its length orders a shard's samples.
    padding_mask: str | None = REQUEST

    def outputs(self, preprocessing: Preprocessing) -> Sequence[str]:
        return ()

    def with_texts(self, content: str, change: Callable[[str], str]) -> str:
        return super().with_texts(content, lambda part: with_prompt_texts(part, change))

    def is_truncated(self, sample: Prepared, outputs: Tensors) -> bool:
        return bool(outputs[TRUNCATED].any())
