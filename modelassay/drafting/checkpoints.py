"""What kind of checkpoint a source holds, and what lies beside it."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from modelassay.artifacts.sources import Place, Sources
from modelassay.drafting.adapters import base_of, read_adapter, unknown_base, with_head
from modelassay.drafting.cards import read_card
from modelassay.drafting.conventions import Conventions
from modelassay.drafting.draft import pinned, source_keys, within
from modelassay.drafting.file_facts import Facts, keras_tensors, read_facts, torchscript_tensors
from modelassay.drafting.gguf import gguf_files
from modelassay.drafting.graphs import find_prototxt, find_symbol, frozen_tensors
from modelassay.errors import InputError, listing
from modelassay.pipeline.planning import configured_names
from modelassay.pipeline.published import has_checkpoint_config, require_files
from modelassay.protocols import Json, Medium, Published, TensorSpec
from modelassay.registry import RUNTIMES
from modelassay.runtimes import gguf_file, jax_file, openai
from modelassay.runtimes.torch_adapters import ADAPTER_CONFIG
from modelassay.spec.dataset import Dataset
from modelassay.spec.model import Model
from modelassay.spec.options import DraftOptions
from modelassay.spec.source import HubPath, Served, Source
from modelassay.tasks.common.image_recipes import PROCESSOR_CONFIG, processor_settings
from modelassay.tasks.common.references import PROCESSOR_FILES
from modelassay.workspace import Workspace

_CONFIG = "config.json"
TOKENIZER_CONFIG, SPECIAL_TOKENS = "tokenizer_config.json", "special_tokens_map.json"
GENERATION_CONFIG = "generation_config.json"
_PUBLISHED = (_CONFIG, *PROCESSOR_FILES, TOKENIZER_CONFIG, SPECIAL_TOKENS, GENERATION_CONFIG)
_BY_ENDING = {
    ".onnx": "onnx",
    ".keras": "keras",
    ".pt2": "torch-export",
    ".caffemodel": "caffemodel",
    ".pb": "frozen-graph",
    ".tflite": "tflite",
    ".xml": "openvino-ir",
    ".params": "mxnet",
    ".jax": "jax-export",
    ".gguf": gguf_file.FORMAT,
}
_SAVED_MODEL = "saved_model.pb"
_TORCH_ENDINGS = (".pt", ".pth", ".ts", ".bin", ".ckpt", ".safetensors", ".jit", ".torchscript")
ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class Context:
    """What the rest of the command says of a model."""

    options: DraftOptions = field(default_factory=DraftOptions)
    # That of the inputs to predict from.
    medium: Medium | None = None
    dataset_task: str | None = None
    # Another of the command's models, with its relatives, from which to take what this one doesn't say.
    peer: Sequence[Model] = ()
    # The dataset's header for each role, where it is a table.
    columns: Mapping[str, str] | None = None
    # Where the runs are that an option may name.
    workspace: Workspace | None = None
    # That of the stack, where the command names one.
    framework: str | None = None
    # Solved examples come before each of the dataset's prompts.
    has_examples: bool = False
    dataset: Dataset | None = None


@dataclass(frozen=True)
class Checkpoint:
    sources: Sources
    source: Source
    place: Place
    format: str
    # The folder whose configuration describes it, if any: itself, or one around a lone file.
    home: tuple[Source, Place] | None
    published: Published
    # Those that a lone file states.
    outputs: Sequence[TensorSpec]
    # The metadata of its card. One beside a lone file may describe other weights, and is not read.
    card: Json
    # The prototxt of a caffemodel, or MXNet's symbol.
    graph: Source | None = None
    adapter: Source | None = None
    adapter_place: Place | None = None
    facts: Facts = field(default_factory=lambda: Facts({}))
    # Of the pass of drafting that is under way.
    conventions: Conventions = field(default_factory=Conventions)
    context: Context = field(default_factory=Context)

    @property
    def peer(self) -> Sequence[Model]:
        return self.context.peer

    @property
    def whereabouts(self) -> str:
        """Of its configuration, for a reason."""
        return "beside it" if self.place.name else "that comes with it"

    @property
    def borrowing_reason(self) -> str:
        return f"nothing with the checkpoint says, so it is that of {self.peer[0].name}"

    @property
    def home_keys(self) -> Json:
        """The options with which a step names the folder around a lone file."""
        return source_keys(pinned(*self.home)) if self.home and self.place.name else {}

    @property
    def configured_names(self) -> Sequence[str]:
        return (configured_names(self.home[1]) if self.home else None) or ()

    def inexpressible(self, what: str) -> InputError:
        """A draft that left it out would give a figure all the same."""
        return InputError(
            f"{self.place} {what}, which no built-in step does; write a manifest with a custom step, or "
            "export the model with that inside it"
        )

    def holds(self, name: str) -> bool:
        folders = (self.home and self.home[1], self.adapter_place)
        return any(folder.tree.holds(name) for folder in folders if folder)

    @property
    def framework(self) -> str:
        asked = self.context.framework
        return asked if asked and self.format in RUNTIMES[asked].formats else _framework(self.format)

    @property
    def takes_text(self) -> bool:
        """It has its own tokenizer, and no configuration that is read here."""
        return RUNTIMES[self.framework].formats[self.format].has_tokenizer

    @property
    def config(self) -> Json:
        return self.published.files.get(_CONFIG, {})

    @property
    def architecture(self) -> str:
        classes = self.config.get("architectures")
        return str(classes[0]) if isinstance(classes, list) and classes else ""

    @property
    def architecture_reason(self) -> str:
        origin = "its adapter is for" if self.adapter else f"its {_CONFIG} names"
        return f"{origin} {self.architecture}"

    @property
    def output_ranks(self) -> list[int]:
        return [len(each.shape or ()) for each in self.outputs]

    @property
    def has_timm_backbone(self) -> bool:
        """A backbone is timm's, unless it has a configuration of its own."""
        if self.format != "transformers":
            return False
        if isinstance(backbone := self.config.get("backbone_config"), dict):
            return backbone.get("model_type") == "timm_backbone"
        return bool(self.config.get("backbone") and self.config.get("use_timm_backbone", True))


def vision_stack() -> str:
    return str(RUNTIMES["pytorch"].formats["timm"].default_stack)


def _framework(model_format: str) -> str:
    return next(name for name in RUNTIMES.names() if model_format in RUNTIMES[name].formats)


def open_checkpoint(source: Source, sources: Sources) -> Checkpoint:
    place = sources.locate(source)
    if is_archive := place.name.lower().endswith(ARCHIVE_ENDINGS):
        place = sources.folder(source)
        tops = {name.partition("/")[0] for name in place.tree.names()}
        if len(tops) == 1 and not place.tree.holds(top := tops.pop()):
            source = within(source, top, is_archive=True)
            place = sources.folder(source)
    if not place.name and place.tree.holds(ADAPTER_CONFIG):
        return _adapted(source, place, sources)
    return _opened(source, place, is_archive, sources)


def _adapted(source: Source, place: Place, sources: Sources) -> Checkpoint:
    """Its base, with whatever the adapter's folder says otherwise."""
    adapter = read_adapter(place)
    origin = source if _folder_format(place) else base_of(adapter, source, place)
    try:
        base = _opened(origin, sources.folder(origin), False, sources)
    except InputError as error:
        raise unknown_base(place, f"{origin}, which can't be read ({error})") from None
    own = require_files(place, _PUBLISHED)
    files = {**base.published.files, **own}
    files[_CONFIG] = with_head(files.get(_CONFIG, {}), adapter)
    return replace(
        base,
        published=Published(files, base.published.inputs),
        # The figures on its base's card are not its own.
        card=read_card(place),
        adapter=pinned(source, place),
        adapter_place=place,
    )


def _opened(source: Source, place: Place, is_archive: bool, sources: Sources) -> Checkpoint:
    homes = list(_folders_around(source)) if place.name else [source]
    if isinstance(source.address, Served):
        return Checkpoint(sources, source, place, openai.FORMAT, None, Published({}, ()), (), {})
    if not (model_format := _file_format(place) if place.name else _folder_format(place)):
        source = within(source, _lone_model(place), is_archive=is_archive)
        place = sources.file(source)
        model_format = _file_format(place)
    if model_format == gguf_file.FORMAT:
        gguf_file.with_parts(place.tree, place.name)
        tokenizer = {"chat_template": gguf_file.header_in(place.tree, place.name).chat_template}
        return Checkpoint(
            sources, source, place, model_format, None, Published({TOKENIZER_CONFIG: tokenizer}, ()), (), {}
        )
    home = next(((each, at) for each in homes if (at := sources.folder(each)).tree.holds(_CONFIG)), None)
    if home and place.name and not has_checkpoint_config(home[1]):
        home = None
    files = require_files(home[1], _PUBLISHED) if home else {}
    if processor := processor_settings(files)[1]:
        files[PROCESSOR_CONFIG] = processor
    facts = read_facts(place, model_format)
    inputs, outputs, graph = _structure(source, place, model_format, facts)
    card = {} if place.name else read_card(place)
    published = Published(files, inputs)
    return Checkpoint(
        sources, source, place, model_format, home, published, outputs, card, graph, facts=facts
    )


def _structure(
    source: Source, place: Place, model_format: str, facts: Facts
) -> tuple[Sequence[TensorSpec], Sequence[TensorSpec], Source | None]:
    """Its inputs, its outputs, and the file that holds its graph, where that is another."""
    if model_format == "caffemodel":
        graph, network = find_prototxt(pinned(source, place), place)
        return network.inputs, list(map(TensorSpec, network.outputs)), graph
    if model_format == "frozen-graph":
        return *frozen_tensors(place), None
    if model_format == "keras":
        return *keras_tensors(place), None
    if model_format == "torchscript":
        return *torchscript_tensors(facts), None
    if model_format == "mxnet":
        graph, symbol = find_symbol(pinned(source, place), place)
        return symbol.inputs, symbol.outputs, graph
    kind = RUNTIMES[_framework(model_format)].formats[model_format]
    inputs = kind.signature(place.tree, place.name) if kind.signature else ()
    return inputs, kind.stated_outputs(place.tree, place.name) if kind.stated_outputs else (), None


def _folders_around(source: Source) -> Iterator[Source]:
    if isinstance(address := source.address, Path):
        yield Source(source=str(address.parent))
    elif isinstance(address, HubPath):
        for folder in PurePosixPath(address.path).parents:
            yield Source(source=str(replace(address, path="/".join(folder.parts))))


def _folder_format(folder: Place) -> str | None:
    tree = folder.tree
    if tree.holds(_SAVED_MODEL):
        return "saved-model"
    if tree.holds(_CONFIG) and tree.holds("task.json"):
        return "keras-hub"
    weights = ("model.safetensors", "pytorch_model.bin")
    if not (
        tree.holds(_CONFIG)
        and any(tree.holds(f"{name}{end}") for name in weights for end in ("", ".index.json"))
    ):
        return None
    config = require_files(folder, [_CONFIG]).get(_CONFIG, {})
    return "timm" if "architecture" in config else "transformers"


def _lone_model(folder: Place) -> str:
    names = folder.tree.names()
    models = [name for name in names if name.lower().endswith((*_BY_ENDING, *_TORCH_ENDINGS))]
    if quantized := gguf_files(folder):
        if quantized[1:] and not any(name.endswith(".onnx") for name in models):
            raise InputError(
                f"{folder} holds several GGUF files; name one, or add its type, as in :Q8_0 (it holds "
                f"{listing(quantized)})"
            )
        models = [name for name in models if name in quantized or not name.lower().endswith(".gguf")]
    # An IR is a pair of files, and other .xml files are no models.
    pairs = {name for name in models if name.endswith(".xml") and f"{name[:-3]}bin" in names}
    models = [
        name
        for name in models
        if name in pairs or not (name.lower().endswith(".xml") or f"{name[:-3]}xml" in pairs)
    ]
    found = (
        [name for name in ("model.onnx", "onnx/model.onnx", "openvino_model.xml") if name in names][:1]
        # ONNX's test data and the parts of a SavedModel have that ending too.
        or [name for name in models if not name.lower().endswith(".pb")]
        or [name for name in models if "/" not in name]
    )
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
    if file.name == _SAVED_MODEL:
        raise InputError(f"{file} is only a part of a SavedModel; name its folder")
    if ending == ".prototxt":
        raise InputError(f"{file} holds no weights; name the .caffemodel beside it")
    if file.name.endswith("symbol.json"):
        raise InputError(f"{file} holds no weights; name the .params file beside it")
    if ending == ".bin" and file.tree.holds(network := f"{file.name[:-3]}xml"):
        raise InputError(f"{file} holds only the weights of an IR; name {network} beside it")
    if ending in _BY_ENDING:
        return _BY_ENDING[ending]
    # JAX has no ending of its own.
    if jax_file.is_export_file(file.tree, file.name):
        return "jax-export"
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
    if "archive_format" in members:
        return "torch-export"
    return "torchscript" if "constants.pkl" in members else "state-dict"
