"""Where a model's tokenizer is, and its conversion into the one file that every stack reads."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.sources import Place, Sources
from modelassay.errors import InputError
from modelassay.pipeline.deriving import derive
from modelassay.pipeline.jobs import files_in
from modelassay.pipeline.published import checked_json, require_files
from modelassay.runner.job import TOKENIZER_FOLDER, Job
from modelassay.runtimes.model_files import require_small_tokenizer
from modelassay.spec.model import Model
from modelassay.spec.plan import Artifact, Lock
from modelassay.spec.references import named_tokenizer
from modelassay.spec.source import Source
from modelassay.stacks.venvs import ensure_venv
from modelassay.tasks.common import sentence_modules
from modelassay.tasks.common.references import PROCESSOR_FILES
from modelassay.tasks.common.tokenizer_files import INPUT_NAMES_FILE, TOKENIZER_FILE, VOCABULARIES

CONVERTER_NAME = "the tokenizer converter"
TRANSFORMERS = "transformers==5.27.1"
CONVERTER_PACKAGES = ["protobuf", "sentencepiece", "tokenizers<1", TRANSFORMERS]
_TOKENIZER_SETTINGS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "config.json",
    "bpe.codes",
    "dict.txt",
    "emoji.json",
    "entity_vocab.json",
    "source.spm",
    "target.spm",
    "target_vocab.json",
    "vocab-tgt.json",
    "word_pronunciation.json",
    "word_shape.json",
)
_WITHOUT_VOCABULARY = ("ByT5Tokenizer", "CanineTokenizer", "DiaTokenizer", "PerceiverTokenizer")
_MODULE_FILE = re.compile(r"\d+_\w+/(\w*config\.json|model\.safetensors|pytorch_model\.bin)")
_SETTINGS_FILE = re.compile(r"(config\w*|modules|special_tokens_map|added_tokens|chat_template)\.json$")
_OTHER_SETTINGS = (*PROCESSOR_FILES, "chat_template.jinja", "chat_template.json", "normalizer.json")


def checkpoint_folders(lineage: Sequence[Model], sources: Sources) -> Iterator[tuple[Model, Place | None]]:
    """A lone file's neighbours may belong to anything, so only a checkpoint that is a folder is searched."""
    for model in lineage:
        origin = model.model.origin
        is_folder = model.framework.has_runtime and model.weights_format.is_folder
        if adapter := model.model.adapter:
            # It may have been trained with other tokens or classes than its base.
            checkpoint = model.model.model_copy(update=adapter.model_dump())
            yield model.model_copy(update={"model": checkpoint}), sources.folder(adapter)
        yield model, sources.folder(origin) if origin and is_folder else None


def holds_tokenizer(folder: Place) -> bool:
    """One of bytes or characters has no vocabulary."""
    if any(map(folder.tree.holds, VOCABULARIES)):
        return True
    settings = require_files(folder, ["tokenizer_config.json"]).values()
    return any(each.get("tokenizer_class") in _WITHOUT_VOCABULARY for each in settings)


def library_files(folder: Place, model: Model) -> list[str]:
    """All that a library may read to feed the checkpoint, or to finish its outputs."""
    names = filter(folder.tree.holds, (*VOCABULARIES, *_TOKENIZER_SETTINGS, *_OTHER_SETTINGS))
    return [*_checked(folder, [*names, *_module_files(folder)]), *_trusted_code(folder, model)]


def _checked(folder: Place, names: list[str]) -> list[str]:
    """A library would fail on a broken file without its name, and the reference check be left undone."""
    for name in names:
        if _SETTINGS_FILE.search(name):
            checked_json(folder, name)
        elif not _MODULE_FILE.fullmatch(name):
            require_small_tokenizer(folder.tree, name)
    return names


def _module_files(folder: Place) -> list[str]:
    """Those of sentence-transformers, which gives each module after the encoder a numbered folder."""
    if not folder.tree.holds(sentence_modules.MODULES):
        return []
    own = (sentence_modules.MODULES, *sentence_modules.ENCODER_CONFIGS, sentence_modules.MODEL_CONFIG)
    names = [name for name in folder.tree.names() if name in own or _MODULE_FILE.fullmatch(name)]
    # The same weights in an older format.
    spare = {
        name.replace("model.safetensors", "pytorch_model.bin")
        for name in names
        if name.endswith("safetensors")
    }
    return [name for name in names if name not in spare]


def _trusted_code(folder: Place, model: Model) -> list[str]:
    if not model.model.trust_code:
        return []
    settings = require_files(folder, ["tokenizer_config.json", *PROCESSOR_FILES]).values()
    has_code = any(each.get("auto_map") for each in settings)
    return [name for name in folder.tree.names() if has_code and name.endswith(".py")]


def pin_tokenizer(lineage: Sequence[Model], sources: Sources) -> Artifact:
    """Or the processor, for a step that opens one."""
    model, (_, place) = lineage[0], tokenizer_origin(lineage, sources)
    if model.own_files:
        if place.name:
            raise InputError(f"{place} is a file, and these steps read a checkpoint's folder; name that")
        return sources.pin(place, {*library_files(place, model), *filter(place.tree.holds, model.own_files)})
    if place.name:
        require_small_tokenizer(place.tree, place.name)
        return sources.pin(place, [place.name])
    if (step := model.tokenizer_step) and step.plain_file and place.tree.holds(step.plain_file):
        return sources.pin(Place(place.tree, step.plain_file), _checked(place, [step.plain_file]))
    names, settings = ([*filter(place.tree.holds, each)] for each in (VOCABULARIES, _TOKENIZER_SETTINGS))
    if names == [TOKENIZER_FILE] and "tokenizer_config.json" not in settings:
        # A shipped folder holds a tokenizer that is converted already.
        names += filter(place.tree.holds, [INPUT_NAMES_FILE])
        return sources.pin(Place(place.tree, TOKENIZER_FILE), _checked(place, names))
    return sources.pin(place, [*_checked(place, [*names, *settings]), *_trusted_code(place, model)])


def tokenizer_origin(lineage: Sequence[Model], sources: Sources) -> tuple[Source, Place]:
    own_files = lineage[0].own_files

    def is_enough(folder: Place) -> bool:
        return any(map(folder.tree.holds, own_files)) if own_files else holds_tokenizer(folder)

    for model, folder in checkpoint_folders(lineage, sources):
        named = named_tokenizer(model)
        place = sources.locate(named) if named else folder
        if place and (place.name or is_enough(place)) and (source := named or model.model.origin):
            return source, place
        if named and not own_files:
            raise InputError(f"{place} holds no tokenizer; name a tokenizer.json, or a folder that has one")
        if named:
            break
    if own_files:
        raise InputError(
            f"the steps of {lineage[0].name} read {own_files[0]}, and none is there; "
            'name a folder that has one as their "source"'
        )
    raise InputError(
        f'{lineage[0].name} has no tokenizer; name one, as in "- tokenize: {{source: tokenizer.json}}"'
    )


def converted(cache: Cache, original: Artifact | None, lock: Lock | None) -> Artifact | None:
    """One that can't be converted stays a folder, which transformers opens in the stack."""
    if original is None or lock is None:
        return original
    work, python = "converting the tokenizer", partial(ensure_venv, cache, CONVERTER_NAME, lock)
    job, inputs = Job("convert-tokenizer"), files_in(TOKENIZER_FOLDER, original)
    key = [original.digest, lock.digest]
    files, result = derive(cache, work, key, python, job, inputs, TOKENIZER_FILE, INPUT_NAMES_FILE)
    if not result["converted"]:
        return original
    return Artifact(source=original.source, files=files, entry=TOKENIZER_FILE)


def tokenizer_file(cache: Cache, original: Artifact | None, lock: Lock | None) -> Path:
    tokenizer = converted(cache, original, lock)
    assert tokenizer
    if not tokenizer.entry:
        raise InputError(
            f"this task needs a tokenizer.json, and that of {tokenizer.source} can't be saved as one; "
            'name one as the "source" of tokenize'
        )
    return cache.blob(tokenizer.files[tokenizer.entry])
