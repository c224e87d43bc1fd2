"""A model's manifest, from its checkpoint."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from modelassay.artifacts.sources import Sources
from modelassay.errors import InputError, listing
from modelassay.modalities.image_recipes import read_recipe
from modelassay.pipeline.drafting import imagenet
from modelassay.pipeline.drafting.cards import card_keys
from modelassay.pipeline.drafting.checkpoints import IMAGES, TEXTS, Checkpoint, stated_task
from modelassay.pipeline.drafting.draft import Key, pinned, source_keys
from modelassay.pipeline.drafting.naming import source_of
from modelassay.pipeline.drafting.steps import fitted, image_steps, step_keys, text_steps
from modelassay.pipeline.planning import class_names, configured_names
from modelassay.pipeline.tokenizers import holds_tokenizer, tokenizer_origin
from modelassay.protocols import Json, Published
from modelassay.registry import RUNTIMES
from modelassay.spec.model import Model
from modelassay.spec.source import Source, Url

_VISION_IMPORT = re.compile(r"^\s*(from|import)\s+(torchvision|timm)\b", re.MULTILINE)
_EDIT = "`modelassay new SOURCE --save` writes a manifest to mend"


@dataclass(frozen=True)
class Context:
    """What the rest of the command says of a model."""

    # That of the data, and the reason for it.
    task: tuple[str, str] | None
    # FILE:FUNCTION
    builder: str | None
    # Another of the command's models, with its relatives, from which to take what this one doesn't say.
    peer: Sequence[Model] = ()


def task_key(checkpoint: Checkpoint, context: Context) -> Key:
    if found := stated_task(checkpoint) or context.task:
        return Key("task", *found)
    if context.peer:
        return Key("task", context.peer[0].task, f"as for {context.peer[0].name}")
    return Key("task", IMAGES, "the checkpoint doesn't say; --dataset would", is_assumed=True)


def is_self_described(checkpoint: Checkpoint) -> bool:
    has_tokenizer = checkpoint.home and holds_tokenizer(checkpoint.home[1])
    return bool(has_tokenizer or read_recipe(checkpoint.published).file)


def model_keys(checkpoint: Checkpoint, context: Context, sources: Sources) -> list[Key]:
    task = task_key(checkpoint, context)
    peer = context.peer if context.peer and context.peer[0].task == task.value else ()
    # A card beside a lone file may describe other weights.
    card = () if checkpoint.place.name else card_keys(checkpoint.place, task.value)
    return [
        task,
        Key("framework", {"name": checkpoint.framework}),
        *_weights(checkpoint, context.builder, sources),
        *(_text if task.value == TEXTS else _image)(checkpoint, peer, sources),
        *card,
        *_labels(checkpoint, peer, sources),
    ]


def _weights(checkpoint: Checkpoint, builder: str | None, sources: Sources) -> Iterator[Key]:
    source, place = checkpoint.source, checkpoint.place
    keys: Json = {"format": checkpoint.format} | source_keys(pinned(source, place))
    if isinstance(source.address, Url):
        outer = place if place.name else sources.file(Source(source=source.source))
        keys["sha256"] = outer.tree.hash(outer.name, sources.cache)
    if checkpoint.format == "state-dict":
        file, function = _builder(checkpoint, builder)
        keys["builder"] = {"source": file, "function": function}
        if _VISION_IMPORT.search(file.read_text(errors="replace")):
            stack = RUNTIMES[checkpoint.framework].formats["timm"].default_stack
            yield Key("stack", stack, f"{file.name} imports torchvision or timm")
    yield Key(
        "model", keys, "at the commit that was read" if place.tree.revision else "by the files that it has"
    )


def _builder(checkpoint: Checkpoint, builder: str | None) -> tuple[Path, str]:
    if not builder:
        other = f", or name the folder {checkpoint.home[1]}" if checkpoint.home else ""
        raise InputError(
            f"{checkpoint.place} holds weights without their architecture; add --builder FILE.py:FUNCTION, "
            f"a function that returns the torch.nn.Module{other}"
        )
    file, _, function = builder.rpartition(":")
    if not (
        file
        and function.isidentifier()
        and isinstance(path := source_of(file).address, Path)
        and path.is_file()
    ):
        raise InputError(f'write the builder as FILE.py:FUNCTION, not "{builder}"')
    return path, function


def _borrowed(peer: Sequence[Model]) -> str:
    return f"nothing with the checkpoint says, so it is that of {peer[0].name}"


def _where(checkpoint: Checkpoint) -> str:
    return "beside it" if checkpoint.place.name else "that comes with it"


def _image(checkpoint: Checkpoint, peer: Sequence[Model], _: Sources) -> list[Key]:
    steps, assumed = image_steps(checkpoint.published)
    if file := read_recipe(checkpoint.published).file:
        why = f"from the {file} {_where(checkpoint)}" + (
            f", which doesn't give the {listing(assumed)}" if assumed else ""
        )
    elif peer:
        steps, why = peer[0].preprocessing, _borrowed(peer)
    else:
        why = f"nothing with the checkpoint says, so it is the usual one for ImageNet; {_EDIT}"
    if not file and not checkpoint.published.inputs:
        steps = replace(steps, layout="HWC" if checkpoint.framework == "tensorflow" else "CHW")
    steps = fitted(steps, IMAGES, Published({}, checkpoint.published.inputs))
    return step_keys(steps, IMAGES, {}, why, bool(assumed))


def _text(checkpoint: Checkpoint, peer: Sequence[Model], sources: Sources) -> list[Key]:
    steps, home = text_steps(checkpoint.published), checkpoint.home
    tokenizer: Json = {}
    is_assumed = not is_self_described(checkpoint)
    if home and not is_assumed:
        why = f"with the tokenizer {_where(checkpoint)}, up to the length that it allows"
        tokenizer = source_keys(pinned(*home)) if checkpoint.place.name else {}
    elif peer:
        steps, why = peer[0].preprocessing, _borrowed(peer)
        tokenizer = source_keys(pinned(*tokenizer_origin(peer, sources)))
    elif isinstance(path := checkpoint.source.address, Path) and path.with_name("tokenizer.json").is_file():
        why, tokenizer = "with the tokenizer.json beside it", {"source": path.with_name("tokenizer.json")}
    else:
        raise InputError(
            f"{checkpoint.place} comes with no tokenizer; add it with tokenizer.save_pretrained(FOLDER), "
            "or name a model that has the same one in this command too"
        )
    return step_keys(fitted(steps, TEXTS, checkpoint.published), TEXTS, tokenizer, why, is_assumed)


def _labels(checkpoint: Checkpoint, peer: Sequence[Model], sources: Sources) -> Iterator[Key]:
    config = checkpoint.config
    if checkpoint.home and (names := configured_names(checkpoint.home[1])):
        if checkpoint.place.name:
            yield Key("labels", names, "from the config.json beside it")
    elif "pretrained_cfg" in config and config.get("num_classes") == 1000:
        if names := imagenet.imagenet_classes(sources):
            is_tagged = isinstance(timm := config["pretrained_cfg"], dict) and "in1k" in str(timm.get("tag"))
            yield Key("labels", names, imagenet.ORIGIN, is_assumed=not is_tagged)
    elif peer and (names := class_names(peer, sources)):
        yield Key("labels", names, _borrowed(peer), is_assumed=True)
