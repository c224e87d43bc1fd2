"""What kind of checkpoint a source holds, and what lies beside it."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from modelassay.artifacts.sources import Place, Sources
from modelassay.errors import InputError, listing
from modelassay.pipeline.drafting.draft import within
from modelassay.pipeline.published import read_files
from modelassay.protocols import Json, Published
from modelassay.registry import RUNTIMES
from modelassay.spec.source import HubPath, Source

IMAGES, TEXTS = "image-classification", "text-classification"
_CONFIG = "config.json"
_PUBLISHED = (_CONFIG, "preprocessor_config.json", "tokenizer_config.json")
_BY_ENDING = {".onnx": "onnx", ".keras": "keras", ".pt2": "torch-export"}
_TORCH_ENDINGS = (".pt", ".pth", ".ts", ".bin", ".ckpt", ".safetensors", ".jit", ".torchscript")
_ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz")
_HEADS = {"ForSequenceClassification": TEXTS, "ForImageClassification": IMAGES}


@dataclass(frozen=True)
class Checkpoint:
    source: Source
    place: Place
    format: str
    # The folder whose configuration describes it, if any: itself, or one around a lone file.
    home: tuple[Source, Place] | None
    published: Published

    @property
    def framework(self) -> str:
        return _framework(self.format)

    @property
    def config(self) -> Json:
        return self.published.files.get(_CONFIG, {})


def _framework(model_format: str) -> str:
    return next(name for name in RUNTIMES.names() if model_format in RUNTIMES[name].formats)


def open_checkpoint(source: Source, sources: Sources) -> Checkpoint:
    place = sources.locate(source)
    if is_archive := place.name.lower().endswith(_ARCHIVE_ENDINGS):
        place = sources.folder(source)
        tops = {name.partition("/")[0] for name in place.tree.names()}
        if len(tops) == 1 and not place.tree.holds(top := tops.pop()):
            source = within(source, top, is_archive=True)
            place = sources.folder(source)
    homes = list(_folders_around(source)) if place.name else [source]
    if not (model_format := _file_format(place) if place.name else _folder_format(place)):
        source = within(source, _lone_model(place), is_archive=is_archive)
        place = sources.file(source)
        model_format = _file_format(place)
    home = next(((each, at) for each in homes if (at := sources.folder(each)).tree.holds(_CONFIG)), None)
    files = read_files(home[1], _PUBLISHED) if home else {}
    if place.name and not {"model_type", "pretrained_cfg"} & files.get(_CONFIG, {}).keys():
        home, files = None, {}
    signature = RUNTIMES[_framework(model_format)].formats[model_format].signature
    inputs = signature(place.tree, place.name) if signature else ()
    return Checkpoint(source, place, model_format, home, Published(files, inputs))


def _folders_around(source: Source) -> Iterator[Source]:
    if isinstance(address := source.address, Path):
        yield Source(source=str(address.parent))
    elif isinstance(address, HubPath):
        for folder in PurePosixPath(address.path).parents:
            yield Source(
                source=str(HubPath(address.repo_type, address.repo, address.revision, "/".join(folder.parts)))
            )


def _folder_format(folder: Place) -> str | None:
    tree = folder.tree
    if tree.holds("saved_model.pb"):
        return "saved-model"
    weights = ("model.safetensors", "pytorch_model.bin")
    if not (
        tree.holds(_CONFIG)
        and any(tree.holds(f"{name}{end}") for name in weights for end in ("", ".index.json"))
    ):
        return None
    config = read_files(folder, [_CONFIG]).get(_CONFIG, {})
    return "timm" if "architecture" in config else "transformers"


def _lone_model(folder: Place) -> str:
    names = folder.tree.names()
    found = [name for name in ("model.onnx", "onnx/model.onnx") if name in names][:1] or [
        name for name in names if name.lower().endswith((*_BY_ENDING, *_TORCH_ENDINGS))
    ]
    if len(found) == 1 and not found[0].endswith(("model.safetensors", "pytorch_model.bin")):
        return found[0]
    if inner := [name.removesuffix(f"/{_CONFIG}") for name in names if name.endswith(f"/{_CONFIG}")]:
        raise InputError(f"{folder} is no checkpoint itself; name one of its folders {listing(inner)}")
    raise InputError(
        f"{folder} has no {_CONFIG} with weights, as transformers and timm save them; name such a folder, or "
        f"a model's file (it holds {listing(names) or 'nothing'})"
    )


def _file_format(file: Place) -> str:
    ending = PurePosixPath(file.name).suffix.lower()
    if ending in _BY_ENDING:
        return _BY_ENDING[ending]
    if ending not in _TORCH_ENDINGS:
        endings = listing([*_BY_ENDING, *_TORCH_ENDINGS], 16)
        raise InputError(
            f"{file} is not known as a model; name a checkpoint's folder, or a file that ends in {endings}"
        )
    with file.tree.open(file.name) as stream:
        try:
            members = {name.rpartition("/")[2] for name in zipfile.ZipFile(stream).namelist()}
        except zipfile.BadZipFile:
            members = set()
    return (
        "torch-export"
        if "archive_format" in members
        else "torchscript"
        if "constants.pkl" in members
        else "state-dict"
    )


def stated_task(checkpoint: Checkpoint) -> tuple[str, str] | None:
    """The task, and what says so."""
    config, inputs = checkpoint.config, checkpoint.published.inputs
    if (problem := config.get("problem_type")) in ("regression", "multi_label_classification"):
        raise InputError(
            f"{checkpoint.place} was trained for {problem}; only models that give one class can be scored"
        )
    if isinstance(classes := config.get("architectures"), list) and classes:
        for head, task in _HEADS.items():
            if head in str(classes[0]):
                return task, f"its {_CONFIG} names {classes[0]}"
        raise InputError(
            f"{checkpoint.place} is a {classes[0]}, which has no head that classifies a text or an image; "
            "name a checkpoint that was fine-tuned for that"
        )
    if "pretrained_cfg" in config or checkpoint.format == "timm":
        return IMAGES, "timm's models take images"
    if len(inputs) == 1 and len(inputs[0].shape or ()) == 4:
        return IMAGES, "its input has four dimensions"
    if "vocab_size" in config or any("ids" in each.name for each in inputs):
        return TEXTS, "it takes token ids"
    return None
