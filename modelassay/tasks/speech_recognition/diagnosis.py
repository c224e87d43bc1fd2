"""How a clip reaches a model in the wrong form, and how its words are compared."""

from collections.abc import Iterator
from typing import get_args

from modelassay.protocols import Change, Diagnoser, Preprocessing, Published
from modelassay.tasks.common.changes import as_method, because, drastic, of_decoder, of_step, with_step
from modelassay.tasks.common.generation import Normalizer
from modelassay.tasks.common.image_recipes import processor_settings
from modelassay.tasks.common.references import PROCESSOR_FILES
from modelassay.tasks.speech_recognition.pipeline import Ctc
from modelassay.tasks.speech_recognition.steps import Decode, LogMel, Normalize, Processor

_TOKENIZER = "tokenizer_config.json"
_RATES = (16_000, 8_000, 24_000)


def _rate(hertz: int) -> Change:
    return drastic(of_step(Decode, "sample rate", f"resample the clips to {hertz} Hz", sample_rate=hertz))


def _scaling(*, normalizes: bool) -> Change:
    description = "scale each clip to a variance of 1" if normalizes else "leave the clips unscaled"
    return with_step(Normalize, "scaling", description, Normalize() if normalizes else None, 1)


def _stated_rate(published: Published) -> int | None:
    rate = processor_settings(published.files)[1].get("sampling_rate")
    return rate if isinstance(rate, int) and 1000 <= rate <= 192_000 else None


def _takes_waves(preprocessing: Preprocessing) -> bool:
    return not any(isinstance(step, LogMel | Processor) for step in preprocessing.steps)


class _Diagnoser(Diagnoser):
    published_files = (*PROCESSOR_FILES, _TOKENIZER)

    def contradictions(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        own, rate = preprocessing.steps[0].sample_rate, _stated_rate(published)
        file, settings = processor_settings(published.files)
        if rate and rate != own:
            yield because(_rate(rate), f"the clips have {own} Hz, and its {file} takes {rate}")
        stated = settings.get("do_normalize")
        is_scaled = any(isinstance(step, Normalize) for step in preprocessing.steps)
        if _takes_waves(preprocessing) and isinstance(stated, bool) and stated != is_scaled:
            reason = f"the clips are not scaled as in its {file}"
            yield because(_scaling(normalizes=stated), reason)

    def candidates(self, preprocessing: Preprocessing, published: Published) -> Iterator[Change]:
        if not _stated_rate(published):
            yield from map(_rate, _RATES)
        yield _scaling(normalizes=False)
        if _takes_waves(preprocessing):
            yield _scaling(normalizes=True)
        if isinstance(preprocessing.decoder, Ctc):
            tokenizer = published.files.get(_TOKENIZER, {})
            for option, key in (("blank", "pad_token"), ("space", "word_delimiter_token")):
                token = stated if isinstance(stated := tokenizer.get(key), str) else getattr(Ctc, option)
                yield of_decoder(f"{option} token", f'read "{token}" as the {option}', **{option: token})
        for name in get_args(Normalizer):
            description = f'compare the words with the normaliser "{name}"'
            yield as_method(of_decoder("normaliser", description, normalizer=name))

    def mistakes(self, preprocessing: Preprocessing) -> Iterator[Change]:
        yield from map(_rate, _RATES)
        yield from (_scaling(normalizes=each) for each in (False, True))


DIAGNOSER = _Diagnoser()
