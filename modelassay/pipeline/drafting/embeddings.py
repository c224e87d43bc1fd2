"""How a checkpoint of sentence-transformers makes one embedding of a text."""

import json
from typing import Any

from modelassay.errors import InputError, listing
from modelassay.modalities.sentence_similarity import Pool
from modelassay.pipeline.drafting.checkpoints import MODULES, Checkpoint
from modelassay.pipeline.drafting.draft import Key
from modelassay.pipeline.drafting.steps import EDIT, decoder_key, inexpressible
from modelassay.pipeline.drafting.tasks import SIMILARITY
from modelassay.protocols import Json

_ENCODER_CONFIG, _MODEL_CONFIG = "sentence_bert_config.json", "config_sentence_transformers.json"
_POOLED_OUTPUT = "sentence_embedding"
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


def _read(checkpoint: Checkpoint, name: str, kind: type = dict) -> Any:
    """Unlike other settings, these can't be done without."""
    if not (checkpoint.home and checkpoint.holds(name)):
        return kind()
    tree = checkpoint.home[1].tree
    try:
        with tree.open(name) as stream:
            content = json.load(stream)
    except (ValueError, RecursionError):
        content = None
    parts = content if isinstance(content, list) else [content]
    if type(content) is not kind or not all(isinstance(each, dict) for each in parts):
        raise InputError(f"{tree.describe(name)} is not as sentence-transformers writes it; get a whole copy")
    return content


def sentence_options(checkpoint: Checkpoint) -> Json:
    """Those of tokenize."""
    encoder, model = _read(checkpoint, _ENCODER_CONFIG), _read(checkpoint, _MODEL_CONFIG)
    prompts = model.get("prompts")
    if isinstance(prompts, dict) and (prompt := prompts.get(str(model.get("default_prompt_name")))):
        raise inexpressible(checkpoint, f"puts {prompt!r} before each text")
    for settings, key in ((model, "truncate_dim"), (encoder, "processing_kwargs")):
        if settings.get(key):
            raise inexpressible(checkpoint, f'sets "{key}"')
    length = {"max_length": limit} if type(limit := encoder.get("max_seq_length")) is int else {}
    return length | {"lowercase": bool(encoder.get("do_lower_case"))}


def pooling_keys(checkpoint: Checkpoint) -> list[Key]:
    outputs = {each.name: len(each.shape or ()) for each in checkpoint.outputs}
    if _POOLED_OUTPUT in outputs or list(outputs.values()) == [2]:
        named = [Key("output", {"name": _POOLED_OUTPUT})] * (len(outputs) > 1)
        return [decoder_key(Pool("none"), SIMILARITY, "the model pools by itself"), *named]
    if not (modules := _read(checkpoint, MODULES, list)):
        return [
            decoder_key(Pool("mean"), SIMILARITY, f"it has no {MODULES} to say how it pools; {EDIT}", True)
        ]
    kinds = [str(each.get("type")).rpartition(".")[2] for each in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        raise inexpressible(checkpoint, f"has the modules {listing(kinds)}")
    # Of unit vectors, the dot product is the cosine.
    measures = (None, "cosine", *["dot"] * ("Normalize" in kinds))
    if (measure := _read(checkpoint, _MODEL_CONFIG).get("similarity_fn_name")) not in measures:
        raise inexpressible(checkpoint, f"compares embeddings by {measure}, and not by their cosine")
    file = f"{modules[1].get('path')}/config.json"
    if not (pooling := _read(checkpoint, file)):
        raise InputError(f"{checkpoint.place} lacks its {file}; get a whole copy")
    switched = [key[13:] for key, is_on in pooling.items() if key.startswith("pooling_mode_") and is_on]
    modes = pooling.get("pooling_mode") or switched or "mean"
    modes = list(map(str, modes if isinstance(modes, list) else [modes]))
    if modes[1:] or modes[0] not in _METHODS:
        raise inexpressible(checkpoint, f"pools by {' and '.join(modes)}")
    return [decoder_key(Pool(_METHODS[modes[0]]), SIMILARITY, f"from its {file}")]
