"""Exports, quantised models and converted tokenizers: made once, on the worker, for every target."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from modelassay.artifacts.cache import Cache
from modelassay.datasets.shards import draw_pool
from modelassay.pipeline.jobs import files_for, files_in, plain_workload
from modelassay.pipeline.launchers.base import Launch, job_inputs, runner_digest
from modelassay.pipeline.launchers.local import run_in_folder
from modelassay.pipeline.planning import CONVERTER_NAME
from modelassay.pipeline.provisioning import require_framework, versions_in
from modelassay.registry import MODALITIES
from modelassay.runner.export import EXPORT_FOLDER, MODEL_FILE, PROBES_FOLDER
from modelassay.runner.job import TOKENIZER_FOLDER, Job
from modelassay.runner.quantize import CALIBRATION_FILE, QUANTIZED_FOLDER
from modelassay.runner.tokenizer import TOKENIZER_FILE
from modelassay.spec.plan import Artifact, Materials, Plan
from modelassay.spec.settings import POOL_SIZES
from modelassay.stacks.venvs import ensure_venv, interpreter_of

log = logging.getLogger(__name__)


def make_materials(cache: Cache, plan: Plan) -> Materials:
    materials = Materials(weights=plan.weights, tokenizer=_tokenizer(cache, plan), builder=plan.builder)
    settings = plan.settings
    is_timed = settings.scenarios or settings.has_trace_stage
    pool = draw_pool(plan.data, POOL_SIZES[settings.duration], cache) if is_timed else None
    materials = _export(cache, plan, materials) if plan.export else materials
    materials = _quantized(cache, plan, materials) if plan.quantizer else materials
    return materials.model_copy(update={"pool": pool})


def _derived(
    cache: Cache, work: str, key: list[object], make: Callable[[Path], list[Path]]
) -> dict[str, str]:
    """Files that are made once from others. `key` must hold all that shapes them."""
    key = [*key, runner_digest()]
    with cache.exclusive(key, work):
        files: dict[str, str] | None = cache.recall("derived", key)
        if not (files and all(map(cache.has, files.values()))):
            log.info("%s", work[0].upper() + work[1:])
            with cache.scratch_folder() as folder:
                files = {file.relative_to(folder).as_posix(): cache.adopt(file) for file in make(folder)}
            cache.remember("derived", key, files)
    return files


def _tokenizer(cache: Cache, plan: Plan) -> Artifact | None:
    original, lock = plan.tokenizer, plan.tokenizer_converter
    if original is None or lock is None:
        return original

    def convert(folder: Path) -> list[Path]:
        inputs = job_inputs(cache, Job("convert-tokenizer"), files_in(TOKENIZER_FOLDER, original))
        run_in_folder(ensure_venv(cache, CONVERTER_NAME, lock), Launch("convert", inputs), folder, cache)
        return [folder / TOKENIZER_FILE]

    files = _derived(cache, "converting the tokenizer", [original.digest, lock.digest], convert)
    return Artifact(source=original.source, files=files, entry=TOKENIZER_FILE)


def _export(cache: Cache, plan: Plan, source: Materials) -> Materials:
    assert plan.export
    origin, environment = plan.export.model, plan.export.environment
    versions = versions_in(cache, environment)
    require_framework(origin, environment.stack, versions)

    def export(folder: Path) -> list[Path]:
        job = Job("export", plain_workload(origin, source), [0])
        launch = Launch("export", job_inputs(cache, job, files_for(plan, source, [0])))
        run_in_folder(interpreter_of(cache, environment), launch, folder, cache)
        return sorted([*(folder / EXPORT_FOLDER).iterdir(), *(folder / PROBES_FOLDER).iterdir()])

    shape = MODALITIES[origin.task].input_shape(origin.preprocessing)
    key: list[object] = [plan.weights.digest, versions, origin.task, origin.input.model_dump(), shape]
    if plan.builder and origin.model.builder:
        key += [plan.builder.digest, origin.model.builder.function]
    files = _derived(cache, f"exporting {origin.name} to ONNX", key, export)

    def within(folder: Path, entry: str = "") -> Artifact:
        own = {Path(name).name: sha256 for name, sha256 in files.items() if Path(name).parent == folder}
        return Artifact(source=f"the export of {origin.name}", files=own, entry=entry)

    return Materials(
        weights=within(EXPORT_FOLDER, MODEL_FILE), tokenizer=source.tokenizer, probes=within(PROBES_FOLDER)
    )


def _quantized(cache: Cache, plan: Plan, source: Materials) -> Materials:
    model, quantizer, calibration = plan.model, plan.quantizer, plan.calibration
    assert quantizer
    assert model.model.quantize
    options = model.model.quantize.model_dump(include={"method", "per_channel", "reduce_range"})
    workload = plain_workload(model, source)

    def quantize(folder: Path) -> list[Path]:
        job = Job(
            "quantize", workload, probes=str(PROBES_FOLDER) if source.probes else None, quantize=options
        )
        files = files_for(plan, source, []) | ({CALIBRATION_FILE: calibration.shard} if calibration else {})
        launch = Launch("quantize", job_inputs(cache, job, files))
        run_in_folder(interpreter_of(cache, quantizer.environment), launch, folder, cache)
        return sorted((folder / QUANTIZED_FOLDER).iterdir())

    key: list[object] = [source.weights.digest, versions_in(cache, quantizer.environment), options]
    if calibration:
        # The ranges are those of the samples as this pipeline gives them.
        key += [calibration.shard, asdict(workload), source.tokenizer and source.tokenizer.digest]
    files = _derived(cache, f"quantising {model.name}", key, quantize)
    own = {Path(name).name: sha256 for name, sha256 in files.items()}
    weights = Artifact(source=f"{source.weights.source}, quantised", files=own, entry=MODEL_FILE)
    return Materials(weights=weights, tokenizer=source.tokenizer)
