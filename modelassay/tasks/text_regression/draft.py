"""Drafting a regression head on texts, or on pairs of them."""

from modelassay.drafting.drafter import Checkpoint
from modelassay.tasks.common.drafting.regressors import Regressor
from modelassay.tasks.common.drafting.text_heads import TextHeadDrafter
from modelassay.tasks.common.drafting.texts import read_settings
from modelassay.tasks.common.sentence_modules import MODEL_CONFIG


def _saved_activation(checkpoint: Checkpoint) -> str:
    """The class that a CrossEncoder applies, from the three places where its releases have saved it."""
    settings = read_settings(checkpoint.home[1], MODEL_CONFIG) if checkpoint.home else {}
    older = checkpoint.config.get("sentence_transformers")
    saved = (
        settings.get("activation_fn")
        or (isinstance(older, dict) and older.get("activation_fn"))
        or checkpoint.config.get("sbert_ce_default_activation_function")
    )
    return str(saved or "").rpartition(".")[2]


class TextRegressorDrafter(Regressor, TextHeadDrafter):
    priority, data_priority = 82, 48

    def stated_activation(self, checkpoint: Checkpoint) -> tuple[str, str] | None:
        if not (saved := _saved_activation(checkpoint)):
            return super().stated_activation(checkpoint)
        if saved == "Identity":
            return "none", "sentence-transformers saved it so"
        if saved != "Sigmoid" and "activation" not in checkpoint.conventions.given:
            raise checkpoint.inexpressible(f"applies {saved} to its output")
        # The library saves a sigmoid by default, whatever the head was trained for, so the data decides.
        return None


DRAFTER = TextRegressorDrafter()
