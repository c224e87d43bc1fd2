"""Freezing a request into a plan: every source becomes a hash, and every stack a lock."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.sources import Place, Sources
from modelassay.artifacts.store import open_store
from modelassay.datasets.class_lists import listed_classes
from modelassay.datasets.labels import ClassLists
from modelassay.datasets.shards import Index, draw_calibration, fitted, pack, read_index
from modelassay.errors import InputError, ModelassayError, listing
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.diagnosis_inputs import INPUTS_PART, DiagnosisInputs, ManifestOrigin
from modelassay.pipeline.gguf import with_tokenizer
from modelassay.pipeline.provisioning import (
    artifacts_of,
    environment_for,
    export_needs,
    needs_of,
    quantizer_needs,
)
from modelassay.pipeline.published import checked_json, find_contradictions, read_published
from modelassay.pipeline.reference import pin_reference, reading_needs
from modelassay.pipeline.tokenizers import (
    CONVERTER_NAME,
    CONVERTER_PACKAGES,
    checkpoint_folders,
    converted,
    pin_tokenizer,
    tokenizer_file,
)
from modelassay.pipeline.weights import pin_weights, with_adapter
from modelassay.protocols import Json, Published
from modelassay.registry import MODALITIES
from modelassay.spec.model import Model
from modelassay.spec.plan import Artifact, Calibration, Data, Environment, Export, Plan, Quantizer
from modelassay.spec.pod_template import read_pod_template
from modelassay.spec.request import Request
from modelassay.spec.source import Source
from modelassay.spec.steps import Step
from modelassay.spec.target import Target
from modelassay.stacks.locks import lock_for
from modelassay.tasks.common.label_kind import KnownClasses
from modelassay.tasks.common.output_labels import LabelMatch
from modelassay.tasks.common.tokenizer_files import LIBRARY_NEEDS

log = logging.getLogger(__name__)


def freeze(
    request: Request, run: RunContext, extras: Sequence[str] = (), *, unlabelled: Index | None = None
) -> Plan:
    """The cheap checks come first, so that a mistake is reported before a long download.

    `extras` are requirements that join the stack if they can. `unlabelled` stands in for the dataset.
    """
    model, dataset, target = request.model, request.dataset, request.target
    artifacts = artifacts_of(target, run.workspace)
    _require_store_for_pods(target, artifacts)
    cache = run.own_cache.through(open_store(artifacts) if artifacts else None)
    with Sources(run.workspace, run.own_cache) as sources:
        index = unlabelled or read_index(dataset, sources)
        names = class_names(request.lineage, sources) if model.label_kind.has_classes else None
        label_match = LabelMatch(by="index") if unlabelled else _match_labels(request, index, names, sources)
        model = _with_metrics_for(model, index)
        code = _pin_code(model, sources)
        tokenizer = pin_tokenizer(request.lineage, sources) if model.tokenizer_step else None
        converter = None
        if tokenizer and not (tokenizer.entry or model.own_files):
            converter = lock_for(cache, CONVERTER_NAME, CONVERTER_PACKAGES, request.stack.python_for())
        fit = partial(fitted, model=model, tokenizer=partial(tokenizer_file, cache, tokenizer, converter))
        data = pack(fit(index), request.settings, dataset.shard_size, sources.cache, request.left_out)
        calibration = _calibration(request, data, sources, fit)
        owner = with_adapter(request.export[0] if request.export else model, sources)
        model = model if request.export else owner
        weights = pin_weights(owner, sources)
        if request.export and model.is_gguf:
            weights = with_tokenizer(weights, owner, sources)
        builder = _pin_file(owner.model.builder, sources) if owner.model.builder else None
        reference = pin_reference(model, owner, sources)
        published = read_published(request, sources)
        inputs = None if unlabelled else diagnosis_inputs(request, published, sources)
    is_unconverted = converter and converted(cache, tokenizer, converter) is tokenizer
    tokenizing = LIBRARY_NEEDS if is_unconverted else reading_needs(tokenizer if model.own_files else None)
    # An image that was built for a manifest beforehand has only what that names.
    checking = reading_needs(reference) if request.export or model.verify or not target.in_containers else ()
    export = None
    if request.export:
        origin, stack = owner, request.export[1]
        # The export is traced on what this model's own steps give.
        steps = {"preprocess": tuple(map(_masked, model.preprocess)), "postprocess": model.postprocess}
        if model.is_gguf:
            steps = {}
        origin = origin.model_copy(update=steps | {"metrics": None, "claims": ()})
        needs = [*export_needs(origin, model), *tokenizing, *checking]
        export = Export(model=origin, environment=environment_for(cache, stack, needs, None))
    quantizer = None
    if model.model.quantize:
        stack = request.quantizer or request.stack
        environment = environment_for(cache, stack, [*quantizer_needs(model), *tokenizing], None)
        quantizer = Quantizer(environment=environment, calibration=calibration)
    tools = ["onnx"] if request.settings.layer_benchmarks else []
    tools += [*tokenizing, *(() if export else checking)]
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
        contradictions=find_contradictions(request.model, published),
        builder=builder,
        quantizer=quantizer,
        code=code,
        reference=reference,
        class_names=tuple(names) if names else None,
    )
    # Before the plan is stored, so that whoever reads it can get all that it names.
    cache.share(plan.blobs)
    if inputs:
        run.store.save_part(run.id, INPUTS_PART, inputs.model_dump(mode="json"))
    return plan


def diagnosis_inputs(request: Request, published: Published, sources: Sources) -> DiagnosisInputs | None:
    if not request.model.is_diagnosable:
        return None
    manifest = ManifestOrigin.of(request.as_written, request.model) if request.as_written else None
    has_classes = request.model.label_kind.has_classes
    classes = class_lists(request, sources) if has_classes else ClassLists(None, None, None)
    return DiagnosisInputs(published=published, classes=classes, manifest=manifest)


def _with_metrics_for(model: Model, index: Index) -> Model:
    modality = MODALITIES[model.task]
    if model.metrics or (metrics := modality.metrics_for(index.samples)) == modality.default_metrics:
        return model
    return model.model_copy(update={"metrics": tuple(metrics)})


def _match_labels(request: Request, index: Index, names: list[str] | None, sources: Sources) -> LabelMatch:
    model = request.model
    if not model.label_kind.has_classes:
        return LabelMatch(by="index")
    classes = _dataset_classes(request, sources)
    return model.label_kind.match(index.samples, KnownClasses(classes, names, model.label_map))


def _calibration(
    request: Request, data: Data, sources: Sources, fit: Callable[[Index], Index]
) -> Calibration | None:
    if not ((dataset := request.calibration) and (quantize := request.model.model.quantize)):
        return None
    index = fit(read_index(dataset, sources))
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
    # Importing Docker's client takes time that a local run can save.
    from modelassay.stacks.images import read_dockerfile

    return read_dockerfile(target)


def _pin_code(model: Model, sources: Sources) -> dict[str, Artifact]:
    code: dict[str, Artifact] = {}
    for source in model.code_sources:
        if code.setdefault(str(source), pinned := _pin_file(source, sources)) != pinned:
            raise InputError(f"two files of custom code differ only in the query of {source}; rename one")
    return code


def _pin_file(source: Source, sources: Sources) -> Artifact:
    place = sources.file(source)
    return sources.pin(place, [place.name])


def class_names(lineage: Sequence[Model], sources: Sources) -> list[str] | None:
    for model, folder in checkpoint_folders(lineage, sources):
        if model.labels is not None:
            return listed_classes(model.labels, sources)
        if own := MODALITIES[model.task].class_names(model.preprocessing):
            return list(own)
        if folder and folder.tree.holds("config.json") and (names := configured_names(folder)):
            return names
    return None


def configured_names(folder: Place) -> list[str] | None:
    config = checked_json(folder, "config.json")
    try:
        listed = config.get("label_names") or _names_saved_again(config)
        by_index = config.get("id2label") or (listed if isinstance(listed, dict) else {})
        names = [by_index[str(index)] for index in range(len(by_index))] or listed
        if not isinstance(names, list) or None in names:
            raise TypeError
        return list(map(str, names)) or None
    except (KeyError, AttributeError, TypeError):
        where = folder.tree.describe("config.json")
        raise InputError(
            f'the class names in {where} can\'t be read; fix it, or give the model "labels"'
        ) from None


def _names_saved_again(config: Json) -> Any:
    """timm puts those of a checkpoint that it loaded among its settings, where they may outlast the head."""
    settings = config.get("pretrained_cfg")
    names = settings.get("label_names") if isinstance(settings, dict) else None
    return names if names and len(names) == config.get("num_classes") else []


def _dataset_classes(request: Request, sources: Sources) -> list[str] | int | None:
    classes = request.dataset.classes
    if classes is None and request.population and isinstance(request.population.classes, int):
        return request.population.classes
    return classes if classes is None or isinstance(classes, int) else listed_classes(classes, sources)
