"""The reference check, as a run plans it, feeds it and keeps its verdict."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from modelassay.artifacts.cache import Cache
from modelassay.artifacts.sources import Sources
from modelassay.datasets.shards import zip_samples
from modelassay.launchers.runner_code import runner_digest
from modelassay.pipeline.context import RunContext
from modelassay.pipeline.deriving import derive
from modelassay.pipeline.jobs import files_for, files_in, plain_workload
from modelassay.pipeline.provisioning import versions_in
from modelassay.pipeline.tokenizers import checkpoint_folders, library_files
from modelassay.protocols import Json, Modality, Sample
from modelassay.registry import MODALITIES
from modelassay.runner.job import MODEL_FOLDER, SHARD_INDEX, Check, Job
from modelassay.runner.reference import RECORD_FILE, SAMPLES_FILE, VERDICT_FILE
from modelassay.spec.model import Model
from modelassay.spec.plan import Artifact, Data, DerivedArtifacts, Plan
from modelassay.stacks.venvs import interpreter_of
from modelassay.tasks.common.references import Reference
from modelassay.tasks.common.sentence_modules import MODEL_CONFIG, SENTENCE_TRANSFORMERS
from modelassay.tasks.common.tokenizer_files import LIBRARY_NEEDS, TOKENIZER_FILE

# The longest and the shortest are found among all. Oddities are looked for among about this many.
_INSPECTED = 2000
# The library tokenizes all of a text before it cuts it, in 100 bytes a character.
_LONGEST_TEXT = 1 << 17


def pin_reference(model: Model, owner: Model, sources: Sources) -> Artifact | None:
    """The files from which the library learns how to feed the checkpoint.

    `owner` is the model that names the weights: of an export, its source.
    """
    # A GGUF file is fed by its own tokenizer, which the check of its conversion compares.
    if model.is_gguf:
        return None
    kind: type[Reference] | None = MODALITIES[owner.task].references.get(owner.model.format)
    # What a custom step is meant to do, only its author knows.
    if not kind or any(key != "metrics" for key, _ in model.custom_code):
        return None
    for _, folder in checkpoint_folders([owner], sources):
        if folder and any(map(folder.tree.holds, kind.settings)):
            names = [*library_files(folder, owner), *filter(folder.tree.holds, kind.settings)]
            return sources.pin(folder, set(names))
    return None


def reading_needs(reference: Artifact | None) -> Sequence[str]:
    """What it takes to read these files, beyond transformers itself."""
    names = reference.files if reference else {}
    needs = [SENTENCE_TRANSFORMERS] if MODEL_CONFIG in names else []
    is_sentencepiece = any(name.endswith((".model", ".spm", "vocab-src.json")) for name in names)
    if is_sentencepiece and TOKENIZER_FILE not in names:
        needs += LIBRARY_NEEDS
    return needs


def reference_files(cache: Cache, plan: Plan, source: DerivedArtifacts) -> dict[str, str]:
    """The samples, and for an export what its source's library makes of them. `source` has its weights."""
    if not plan.reference:
        return {}
    files = {SAMPLES_FILE: _samples(cache, plan)}
    if not plan.export:
        return files
    origin, environment = plan.export.model, plan.export.environment
    # The export's own steps are masked, and these are to be judged as they are written.
    origin = origin.model_copy(update={"preprocess": plan.model.preprocess})
    job = Job("reference", plain_workload(origin, source), check=_check(plan))
    inputs = files_in(MODEL_FOLDER, plan.reference) | files_for(plan, source, []) | files
    key = [inputs, asdict(job), versions_in(cache, environment)]
    work, python = f"asking the library of {origin.name}", partial(interpreter_of, cache, environment)
    return files | derive(cache, work, key, python, job, inputs, RECORD_FILE).files


def _samples(cache: Cache, plan: Plan) -> str:
    key = [plan.model.task, [shard.sha256 for shard in plan.data.all_shards], runner_digest(plan.model)]
    if not ((kept := cache.recall("derived", key)) and cache.has(kept["samples"])):
        chosen = choose_samples(cache, plan.data, MODALITIES[plan.model.task])
        content = zip_samples([Sample(each, "") for each in chosen], list(chosen.values()))
        cache.remember("derived", key, kept := {"samples": cache.add_bytes(content)})
    return str(kept["samples"])


def choose_samples(cache: Cache, data: Data, modality: Modality) -> dict[str, bytes]:
    """By their ids: the longest, the most extreme in each way that the task knows, and the shortest."""
    best: dict[str, tuple[float, str, bytes]] = {}
    stride, position = -(-sum(shard.samples for shard in data.all_shards) // _INSPECTED), 0
    for shard in data.all_shards:
        with zipfile.ZipFile(cache.blob(shard.sha256)) as archive:
            read = partial(_checked_part, archive, modality)
            for member, sample_id in enumerate(json.loads(archive.read(SHARD_INDEX))):
                size = archive.getinfo(str(member)).file_size
                traits = {"longest": size + 1, "shortest": 1 / (size + 1)}
                if position % stride == 0:
                    traits |= modality.oddities(read(member))
                position += 1
                for trait, degree in traits.items():
                    if degree > best.get(trait, (0,))[0]:
                        best[trait] = degree, sample_id, read(member)
    order = sorted(best, key=lambda trait: trait == "shortest")
    return {best[trait][1]: best[trait][2] for trait in order}


def _checked_part(archive: zipfile.ZipFile, modality: Modality, member: int) -> bytes:
    """A sample with each of its texts cut to a length that the library can afford."""

    def cut(text: str) -> str:
        return text if len(text) <= _LONGEST_TEXT else text.lstrip()[:_LONGEST_TEXT].rstrip()

    content = archive.read(str(member))
    if modality.contents.medium != "text" or len(content) <= _LONGEST_TEXT:
        return content
    return modality.with_texts(content.decode(), cut).encode()


def _check(plan: Plan) -> Check:
    model = plan.model
    # Fewer bits are asked for in the knowledge that they move the answers.
    is_exact = model.precision == "float32" and not model.model.quantize
    return Check((plan.export.model if plan.export else model).model.format, model.verify, is_exact)


def _verdict_key(run: RunContext) -> list[object]:
    plan, derived = run.plan, run.derived
    environment = plan.environment
    is_image = plan.target.in_containers and not environment.lock
    return [
        files_for(plan, derived, []),
        plan.reference and plan.reference.files,
        derived.reference,
        asdict(plain_workload(plan.model, derived)),
        asdict(_check(plan)),
        run.image.model_dump() if is_image else versions_in(run.cache, environment),
        plan.target.model_dump(mode="json", include={"hardware", "execution_providers"}),
        runner_digest(plan.model),
    ]


def pending_check(run: RunContext) -> tuple[Check, dict[str, str]] | None:
    """With the files that it reads. A verdict on the same content is taken over instead."""
    plan = run.plan
    if not plan.reference or verdict_of(run):
        return None
    if known := run.cache.recall("references", _verdict_key(run)):
        run.write(VERDICT_FILE, json.dumps(known))
        return None
    files = {} if plan.export else files_in(MODEL_FOLDER, plan.reference)
    return _check(plan), files | run.derived.reference


def keep_verdict(run: RunContext) -> None:
    # A failure may be the machine's, and pass.
    if (verdict := verdict_of(run)) and not verdict["failure"]:
        run.cache.remember("references", _verdict_key(run), verdict)


def verdict_of(run: RunContext) -> Json | None:
    try:
        verdict: Json = run.read_json(VERDICT_FILE)
    except (FileNotFoundError, ValueError):
        return None
    return verdict


def verdict_notes(verdict: Json | None) -> Iterator[str]:
    if not verdict:
        return
    if verdict["failure"]:
        yield f"The manifest is not checked against {verdict['against']}, which fails: {verdict['failure']}."
    elif not verdict["inputs"]:
        yield f"The manifest is not checked against {verdict['against']}, which can judge no sample."
    for each in verdict["contradictions"]:
        yield f"The manifest contradicts its model: {each}."
