"""Text that continues or answers a prompt."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from modelassay.modalities.generation import TOKENS, Generate, limit_notes, with_normalizer
from modelassay.modalities.texts import TextModality, TextPipeline
from modelassay.protocols import Contents, Generation, Json, Prepared, Preprocessing, Sample, Tensors


class _Pipeline(TextPipeline):
    def postprocess(self, outputs: Tensors, sample: Prepared) -> Json:
        answer: Json = self.decoder(outputs, self.tokenizer)
        return answer


class TextGeneration(TextModality):
    contents = Contents("text", "texts")
    decoders: Mapping[str, type] = {"generate": Generate}
    default_metrics = ("exact_match", "rouge1", "rouge2", "rougeL")
    # Padding moves scores by a rounding error, and one changed token changes all after it.
    batch_size = 1
    notes = staticmethod(limit_notes)

    def check(self, preprocessing: Preprocessing) -> Iterator[tuple[int, str]]:
        yield from super().check(preprocessing)
        if not getattr(preprocessing.steps[-1], "attention_mask", True):
            yield len(preprocessing.steps) - 1, 'generating needs the mask; remove "attention_mask"'

    def outputs(self, preprocessing: Preprocessing) -> Sequence[str]:
        return (TOKENS,)

    def generation(self, preprocessing: Preprocessing) -> Generation:
        return Generation(preprocessing.decoder.max_new_tokens, preprocessing.decoder.beams)

    def adapt(
        self, samples: Sequence[Sample], preprocessing: Preprocessing, tokenizer: Callable[[], Path]
    ) -> Sequence[Sample]:
        return with_normalizer(samples, preprocessing.decoder.normalizer)

    def pipeline(self, preprocessing: Preprocessing, tokenizer: Path | None) -> _Pipeline:
        return _Pipeline(preprocessing, tokenizer)


MODALITY = TextGeneration()
