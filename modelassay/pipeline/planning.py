"""Freezing a request into a plan: every source becomes a hash, and every stack a lock."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.sources import Place, Sources
from modelassay.artifacts.store import open_store
from modelassay.datasets.calibration import draw_calibration
from modelassay.datasets.labels import ClassLists, match_labels
from modelassay.datasets.shards import Index, pack, read_index
from modelassay.errors import InputError, ModelassayError, listing
from modelassay.pipeline.provisioning import artifacts_of, environment_for, needs_of, quantizer_needs
from modelassay.pipeline.published import find_contradictions
from modelassay.protocols import GRAPH_FOLDER, OnnxExporter
from modelassay.registry import RUNTIMES
from modelassay.runner.tokenizer import TOKENIZER_FILE
from modelassay.spec.model import Model
from modelassay.spec.plan import Artifact, Calibration, Data, Environment, Export, LabelMatch, Plan, Quantizer
from modelassay.spec.pod_template import read_pod_template
from modelassay.spec.references import named_tokenizer
from modelassay.spec.request import Request
from modelassay.spec.source import Source
from modelassay.spec.steps import Step
from modelassay.spec.target import Target
from modelassay.stacks.locks import lock_for
from modelassay.workspace import Workspace

log = logging.getLogger(__name__)

CONVERTER_NAME = "the tokenizer converter"
_CONVERTER_PACKAGES = ["protobuf", "sentencepiece", "tokenizers<1", "transformers==5.27.1"]
_VOCABULARIES = (
    TOKENIZER_FILE,
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "spm.model",
    "tokenizer.model",
)
_TOKENIZER_SETTINGS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "config.json",
)


def freeze(
    request: Request, workspace: Workspace, extras: Sequence[str] = (), *, unlabelled: Index | None = None
) -> Plan:
    """The cheap checks come first, so that a mistake is reported before a long download.

    `extras` are requirements that join the stack if they can. `unlabelled` stands in for the dataset.
    """
    model, dataset, target = request.model, request.dataset, request.target
    artifacts = artifacts_of(target, workspace)
    _require_store_for_pods(target, artifacts)
    with Sources(workspace) as sources:
        index = unlabelled or read_index(dataset, sources)
        label_match = LabelMatch(by="index") if unlabelled else _match_labels(request, index, sources)
        data = pack(index, request.settings, dataset.shard_size, sources.cache)
        tokenizer = _pin_tokenizer(request.lineage, sources) if model.tokenize_step else None
        calibration = _calibration(request, data, sources)
        owner = request.export[0] if request.export else model
        weights, builder = _pin_weights(owner, sources), _pin_builder(owner, sources)
        contradictions = find_contradictions(request, sources)
    cache = Cache(workspace.cache, open_store(artifacts) if artifacts else None)
    converter = None
    if tokenizer and not tokenizer.entry:
        converter = lock_for(cache, CONVERTER_NAME, _CONVERTER_PACKAGES, request.stack.python)
    export = None
    if request.export:
        origin, stack = request.export
        exporter = RUNTIMES[origin.framework.name]
        assert isinstance(exporter, OnnxExporter)
        # The export is traced on what this model's own steps give.
        origin = origin.model_copy(update={"preprocess": tuple(map(_masked, model.preprocess))})
        needs = [*needs_of(origin), *exporter.export_needs]
        export = Export(model=origin, environment=environment_for(cache, stack, needs, None))
    quantizer = None
    if model.model.quantize:
        environment = environment_for(cache, request.stack, quantizer_needs(model), None)
        quantizer = Quantizer(environment=environment, calibration=calibration)
    tools = ["onnx"] if request.settings.layer_benchmarks else []
    template = target.kubernetes.pod_template
    plan = Plan(
        model=model,
        dataset=dataset,
        target=target,
        settings=request.settings,
        environment=_environment(cache, request, [*needs_of(model), *tools], extras),
        weights=weights,
        export=export,
        tokenizer=tokenizer,
        tokenizer_converter=converter,
        data=data,
        label_match=label_match,
        claims_inherited_from=request.claims_inherited_from,
        artifacts=artifacts,
        pod_template=read_pod_template(Path(template)) if template else None,
        dockerfile=_dockerfile(target),
        contradictions=contradictions,
        builder=builder,
        quantizer=quantizer,
    )
    # Before the plan is stored, so that whoever reads it can get all that it names.
    cache.share(plan.blobs)
    return plan


def _match_labels(request: Request, index: Index, sources: Sources) -> LabelMatch:
    return match_labels(
        {sample.label for sample in index.samples},
        _dataset_classes(request, sources),
        class_names(request.lineage, sources),
        request.model.label_map,
    )


def _calibration(request: Request, data: Data, sources: Sources) -> Calibration | None:
    if not ((dataset := request.calibration) and (quantize := request.model.model.quantize)):
        return None
    index = read_index(dataset, sources)
    shard = draw_calibration(index, quantize.samples, data, sources.cache)
    return Calibration(dataset=dataset, revision=index.tree.revision, shard=shard)


def _masked(step: Step) -> Step:
    """A mask of ones could be traced away, and the export is shared with manifests that do mask."""
    options = step.options | {"attention_mask": True} if step.name == "tokenize" else step.options
    return step.model_copy(update={"options": options})


def _environment(cache: Cache, request: Request, needs: Sequence[str], extras: Sequence[str]) -> Environment:
    if extras:
        try:
            return environment_for(cache, request.stack, [*needs, *extras], request.target)
        except ModelassayError as error:
            log.warning("the stack does without %s: %s", listing(extras), str(error).partition("\n")[0])
    return environment_for(cache, request.stack, needs, request.target)


def class_lists(request: Request, sources: Sources) -> ClassLists:
    dataset, model = _dataset_classes(request, sources), class_names(request.lineage, sources)
    published = None
    # With "labels", a run never reads these.
    with suppress(InputError):
        published = class_names(
            [each.model_copy(update={"labels": None}) for each in request.lineage], sources
        )
    return ClassLists(
        tuple(dataset) if isinstance(dataset, list) else dataset,
        tuple(model) if model else None,
        tuple(published) if published else None,
    )


def _require_store_for_pods(target: Target, artifacts: str | None) -> None:
    on_s3, claim = str(artifacts).startswith("s3://"), target.kubernetes.volume_claim
    if target.launcher == "kubernetes" and not (artifacts and on_s3 != bool(claim)):
        raise InputError(
            f'the pods of {target.name} need an artifact store: either "artifacts: s3://BUCKET/PREFIX", or '
            '"kubernetes.volume_claim" with the folder at which workers mount that claim as "artifacts"'
        )


def _dockerfile(target: Target) -> str | None:
    if not target.in_containers:
        return None
    from modelassay.stacks.images import read_dockerfile

    return read_dockerfile(target)


def _pin_weights(model: Model, sources: Sources) -> Artifact:
    model_format, origin = RUNTIMES[model.framework.name].formats[model.model.format], model.model.origin
    assert origin
    place = sources.folder(origin) if model_format.is_folder else sources.file(origin)
    weights = sources.pin(place, model_format.select(place.tree, place.name), model.model.md5)
    if not (graph := model.model.graph):
        return weights
    place = sources.file(graph)
    sha256 = sources.pin(place, [place.name], graph.md5).files[place.name]
    return weights.model_copy(update={"files": weights.files | {f"{GRAPH_FOLDER}/{place.name}": sha256}})


def _pin_builder(model: Model, sources: Sources) -> Artifact | None:
    place = sources.file(model.model.builder) if model.model.builder else None
    return sources.pin(place, [place.name]) if place else None


def _checkpoint_folders(lineage: Sequence[Model], sources: Sources) -> Iterator[tuple[Model, Place | None]]:
    """A lone file's neighbours may belong to anything, so only a checkpoint that is a folder is searched."""
    for model in lineage:
        origin = model.model.origin
        framework = model.framework
        is_folder = framework.has_runtime and RUNTIMES[framework.name].formats[model.model.format].is_folder
        yield model, sources.folder(origin) if origin and is_folder else None


def holds_tokenizer(folder: Place) -> bool:
    return any(map(folder.tree.holds, _VOCABULARIES))


def _pin_tokenizer(lineage: Sequence[Model], sources: Sources) -> Artifact:
    _, place = tokenizer_origin(lineage, sources)
    if place.name:
        return sources.pin(place, [place.name])
    names, settings = ([*filter(place.tree.holds, each)] for each in (_VOCABULARIES, _TOKENIZER_SETTINGS))
    if names == [TOKENIZER_FILE] and "tokenizer_config.json" not in settings:
        return sources.pin(Place(place.tree, TOKENIZER_FILE), names)
    return sources.pin(place, [*names, *settings])


def tokenizer_origin(lineage: Sequence[Model], sources: Sources) -> tuple[Source, Place]:
    for model, folder in _checkpoint_folders(lineage, sources):
        named = named_tokenizer(model)
        place = sources.locate(named) if named else folder
        if place and (place.name or holds_tokenizer(place)) and (source := named or model.model.origin):
            return source, place
        if named:
            raise InputError(f"{place} holds no tokenizer; name a tokenizer.json, or a folder that has one")
    raise InputError(
        f'{lineage[0].name} has no tokenizer; name one, as in "- tokenize: {{source: tokenizer.json}}"'
    )


def _listed(classes: Sequence[str] | Source, sources: Sources) -> list[str]:
    names = [name.strip() for name in (sources.lines(classes) if isinstance(classes, Source) else classes)]
    if "" in names:
        raise InputError(
            f"class {names.index('')} has no name in {classes}; "
            "an empty line would shift the rest, so mend it"
        )
    return names


def class_names(lineage: Sequence[Model], sources: Sources) -> list[str] | None:
    for model, folder in _checkpoint_folders(lineage, sources):
        if model.labels is not None:
            return _listed(model.labels, sources)
        if folder and folder.tree.holds("config.json") and (names := configured_names(folder)):
            return names
    return None


def configured_names(folder: Place) -> list[str] | None:
    try:
        with folder.tree.open("config.json") as stream:
            config = json.load(stream)
        by_index = config.get("id2label") or {}
        return [str(by_index[str(index)]) for index in range(len(by_index))] or config.get("label_names")
    except (ValueError, KeyError, AttributeError, TypeError):
        where = folder.tree.describe("config.json")
        raise InputError(
            f'the class names in {where} can\'t be read; mend it, or give the model "labels"'
        ) from None


def _dataset_classes(request: Request, sources: Sources) -> list[str] | int | None:
    classes = request.dataset.classes
    if classes is None and request.population and isinstance(request.population.classes, int):
        return request.population.classes
    return classes if classes is None or isinstance(classes, int) else _listed(classes, sources)
