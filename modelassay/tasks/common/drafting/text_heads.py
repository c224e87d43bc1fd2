"""A head for sequence classification, whatever it was trained for."""

from modelassay.drafting.drafter import Checkpoint
from modelassay.tasks.common.drafting.texts import TextDrafter, TextSteps, with_encoder_settings
from modelassay.tasks.common.sentence_modules import MODEL_CONFIG


class TextHeadDrafter(TextDrafter):
    architectures = "ForSequenceClassification"
    # The name that the first of two texts has in other tasks.
    role_aliases = {"text1": "text"}

    def adapted(self, found: TextSteps, checkpoint: Checkpoint) -> TextSteps:
        # sentence-transformers saves a cross-encoder with settings of its own.
        if checkpoint.home and checkpoint.holds(MODEL_CONFIG):
            return with_encoder_settings(found, checkpoint, checkpoint.home[1])
        return found
