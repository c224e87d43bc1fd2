"""One class for each text."""

from collections.abc import Sequence
from pathlib import Path

from modelassay.modalities import text_changes
from modelassay.modalities.classification import best_classes, ranked_labels
from modelassay.modalities.texts import TextModality, TextPipeline
from modelassay.protocols import Contents, Json, Prepared, Preprocessing, Tensors


class _Pipeline(TextPipeline):
    def postprocess(self, outputs: Tensors, sample: Prepared) -> Json:
        return best_classes(outputs["logits"])[0]


class TextClassification(TextModality):
    contents = Contents("text", "class")
    metrics = ("accuracy", "macro_f1", "top1", "top5")
    default_metrics = ("accuracy", "macro_f1")
    published_files: Sequence[str] = (text_changes.TOKENIZER_CONFIG, text_changes.MODEL_CONFIG)
    diagnosis_needs: Sequence[str] = ()
    contradictions = staticmethod(text_changes.contradictions)
    candidates = staticmethod(text_changes.candidates)
    mistakes = staticmethod(text_changes.mistakes)
    labelled = staticmethod(ranked_labels)

    def pipeline(self, preprocessing: Preprocessing, tokenizer: Path | None) -> _Pipeline:
        return _Pipeline(preprocessing, tokenizer)


MODALITY = TextClassification()
