"""Drafting an encoder: how it makes one embedding of a text."""

import logging
import re
from dataclasses import replace
from typing import Any

from modelassay.artifacts.sources import Place
from modelassay.drafting.cards import read_card
from modelassay.drafting.drafter import Checkpoint, Key, Stated
from modelassay.drafting.tasks import drafters
from modelassay.errors import InputError, ModelassayError
from modelassay.spec.source import HubPath, Served, Source
from modelassay.tasks.common.drafting.texts import (
    TextDrafter,
    TextSteps,
    read_settings,
    with_encoder_settings,
)
from modelassay.tasks.common.embeddings import Pool
from modelassay.tasks.common.sentence_modules import MODEL_CONFIG, MODULES, Modules

log = logging.getLogger(__name__)

POOLED_OUTPUT = "sentence_embedding"
_USUAL_METHODS = ("mean", "first", "max", "last")
# By its names for them, old and new. A cosine is the same for a mean as for any multiple of it.
_METHODS: dict[str, Any] = {
    "cls": "first",
    "cls_token": "first",
    "max": "max",
    "max_tokens": "max",
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",
    "lasttoken": "last",
}


class EncoderDrafter(TextDrafter):
    architectures = "(Model|ForMaskedLM|ForPreTraining)$"

    def stated(self, checkpoint: Checkpoint) -> Stated | None:
        # A cross-encoder has the file too.
        if checkpoint.holds(MODULES) and "ForSequenceClassification" not in checkpoint.architecture:
            return Stated([self.task], f"it has the {MODULES} of sentence-transformers")
        is_encoder = "vocab_size" in checkpoint.config and not checkpoint.config.get("is_encoder_decoder")
        has_other_head = any(
            each.has_head(checkpoint) for each in drafters() if not isinstance(each, EncoderDrafter)
        )
        if not is_encoder or has_other_head or not (found := super().stated(checkpoint)):
            return None
        if not found.tasks:
            return replace(found, on_request=())
        is_tagged = checkpoint.card.get("pipeline_tag") in ("sentence-similarity", "feature-extraction")
        return Stated([self.task], f"{found.why}, which gives only embeddings", is_headless=not is_tagged)

    def text_steps(self, checkpoint: Checkpoint) -> list[Key] | None:
        if not isinstance(checkpoint.source.address, Served):
            return None
        return [Key("preprocess", ["tokenize"]), self.decoder_key(Pool("none"), "the server pools")]

    def adapted(self, found: TextSteps, checkpoint: Checkpoint) -> TextSteps:
        outputs = [each.name for each in checkpoint.outputs]
        if outputs == ["logits"]:
            raise InputError(f"{checkpoint.place} gives logits and no embeddings; export it without its head")
        folder, base = settings_folder(checkpoint)
        whose = f"the {{}} of {base}, which its card names as its base" if base else "its {}"
        if folder:
            _require_one_embedding(checkpoint, folder)
            found = with_encoder_settings(found, checkpoint, folder, whose)
        decoder, why = _decoder(checkpoint, folder, whose)
        keys = [self.decoder_key(decoder, why)]
        if POOLED_OUTPUT in outputs and len(outputs) > 1:
            keys.append(Key("output", {"name": POOLED_OUTPUT}))
        return replace(found, keys=keys)


def _require_one_embedding(checkpoint: Checkpoint, folder: Place) -> None:
    """sentence-transformers loads its other kinds of model as a plain encoder too, so no check would tell."""
    kind = read_settings(folder, MODEL_CONFIG).get("model_type")
    if kind not in (None, "SentenceTransformer"):
        raise InputError(
            f"{checkpoint.place} is a {kind} by its {MODEL_CONFIG}, and gives no dense embedding of a text; "
            "run it with its own library, and give its scores or its TREC run file to `modelassay score`"
        )


def _decoder(checkpoint: Checkpoint, folder: Place | None, whose: str) -> tuple[Pool | Modules, str]:
    if checkpoint.output_ranks == [2] or any(each.name == POOLED_OUTPUT for each in checkpoint.outputs):
        if folder and not _is_cosine(folder):
            raise checkpoint.inexpressible("compares its embeddings otherwise than by their whole cosine")
        return Pool("none"), "the model pools by itself"
    if folder and (pool := _pooling(folder)):
        return pool, f"by the method {pool.method}, from {whose.format(MODULES)}"
    if folder and not checkpoint.holds(MODULES):
        raise checkpoint.inexpressible(f"was exported without the last modules of {folder}")
    if folder:
        return Modules(), f"its {MODULES} has more than a pooling, so sentence-transformers runs it"
    if checkpoint.format == "transformers":
        return Pool("mean"), f"by the mean, as sentence-transformers pools a checkpoint that has no {MODULES}"
    lent = getattr(checkpoint.peer[0].preprocessing.decoder, "method", None) if checkpoint.peer else None
    methods = sorted(_USUAL_METHODS, key=lambda each: each != lent)
    method: Any = checkpoint.conventions.choose(
        "pool", methods, basis="peer" if lent in methods else "custom"
    )
    return Pool(method), f"it has no {MODULES} to say how it pools, so by the convention pool={method}"


def settings_folder(checkpoint: Checkpoint) -> tuple[Place | None, str | None]:
    """And the repository that it is, if it isn't the checkpoint's own: an export leaves them behind."""
    if not checkpoint.home:
        return None, None
    if checkpoint.holds(MODULES):
        return checkpoint.home[1], None
    # Files on a disk never lead to the network.
    if not (checkpoint.place.name and isinstance(address := checkpoint.source.address, HubPath)):
        return None, None
    root = checkpoint.sources.folder(Source(source=str(replace(address, path=""))))
    if root.tree.holds(MODULES):
        return root, None
    named = read_card(root).get("base_model")
    base = named[0] if isinstance(named, list) and len(named) == 1 else named
    if not (isinstance(base, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", base, re.ASCII)):
        return None, None
    try:
        folder = checkpoint.sources.folder(Source(source=f"hf://{base}"))
        return (folder, base) if folder.tree.holds(MODULES) else (None, None)
    except ModelassayError as error:
        log.warning("%s, the base of %s, can't be asked how it pools: %s", base, checkpoint.place, error)
        return None, None


def _is_cosine(folder: Place) -> bool:
    """Of the whole embeddings. Of unit vectors, the dot product is the cosine."""
    settings = read_settings(folder, MODEL_CONFIG)
    is_unit = any(
        str(each.get("type")).endswith(".Normalize") for each in read_settings(folder, MODULES, list)
    )
    measures = (None, "cosine", "dot") if is_unit else (None, "cosine")
    return settings.get("similarity_fn_name") in measures and not settings.get("truncate_dim")


def _pooling(folder: Place) -> Pool | None:
    """None where its modules do more than `pool` does."""
    modules = read_settings(folder, MODULES, list)
    kinds = [str(each.get("type")).rpartition(".")[2] for each in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return None
    file = f"{modules[1].get('path')}/config.json"
    if not (pooling := read_settings(folder, file)):
        raise InputError(f"{folder} lacks its {file}; get a whole copy")
    if not _is_cosine(folder) or pooling.get("include_prompt") is False:
        return None
    switched = [key[13:] for key, is_on in pooling.items() if key.startswith("pooling_mode_") and is_on]
    modes = pooling.get("pooling_mode") or switched or "mean"
    first, *others = map(str, modes if isinstance(modes, list) else [modes])
    return Pool(_METHODS[first]) if first in _METHODS and not others else None
