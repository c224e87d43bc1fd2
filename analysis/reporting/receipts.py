"""What a reader wants to know of a receipt."""

from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement

from modelassay.analysis.reporting.tables import Table
from modelassay.errors import counted, listing
from modelassay.protocols import Json
from modelassay.registry import RUNTIMES
from modelassay.spec.plan import Artifact, Plan

_SHOWN_PACKAGES = {
    "keras",
    "keras-hub",
    "numpy",
    "opencv-python-headless",
    "pillow",
    "soundfile",
    "timm",
    "tokenizers",
    "transformers",
}


def receipt_table(receipt: Mapping[str, Json]) -> Table:
    lines = _of_a_file(receipt["scored"]) if "scored" in receipt else _lines(receipt)
    return Table(["receipt", ""], list(lines))


def _of_a_file(scored: Json) -> Iterator[tuple[str, str]]:
    yield "predictions", f"{scored['source']}, sha256 {scored['sha256'][:12]}; not measured here"
    yield "columns", _options(scored["columns"])
    if stated := _options({key: scored[key] or None for key in ("label_map", "positive", "threshold")}):
        yield "read with", stated
    matched = f"those of the run {scored['samples_of']}, " if scored["samples_of"] else ""
    yield "samples", f"{matched}known by {scored['matched_by']}"


def _options(options: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value}" for key, value in options.items() if value is not None)


def _pinned(artifact: Artifact) -> str:
    at = f" at {artifact.revision}" if artifact.revision and artifact.revision not in artifact.source else ""
    return f"{artifact.source}{at}, digest {artifact.digest[:12]}"


def _checked(verdict: Json) -> str:
    if verdict["failure"]:
        return f"not checked, since {verdict['against']} fails"
    if not verdict["inputs"]:
        return f"not checked, since no chosen sample can be compared with {verdict['against']}"
    versions = ", ".join(f"{name} {version}" for name, version in verdict["versions"].items())
    outcome = "differs from" if verdict["contradictions"] else "agrees with"
    text = f"{outcome} {verdict['against']} ({versions}): inputs of {listing(verdict['inputs'])}"
    if verdict["answers"]:
        text += f"; answers of {listing(verdict['answers'])}"
    if verdict["adjusted"]:
        text += f"; with the library's choices in {listing(verdict['adjusted'])}"
    return text


def _lines(receipt: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    plan = Plan.model_validate(receipt["plan"])
    model, data, lock = plan.model, plan.data, plan.environment.lock
    yield "model", f"{model.name}@{model.version}" + (f": {model.description}" if model.description else "")
    if repeats := receipt.get("reproduction"):
        yield "repeats", f"the run {repeats['of']}" + (", from a bundle" if repeats["from_bundle"] else "")
    if model.server:
        yield "weights", f"not pinned, nor is their precision known: they are behind {model.server}"
    else:
        yield "weights", _pinned(plan.weights)
    if graph := model.model.graph:
        yield "graph", f"{graph}, in the weights' digest"
    checkpoint = (plan.export.model if plan.export else model).model
    if checkpoint.adapter:
        yield "adapter", f"{checkpoint.adapter}, merged, and in the weights' digest"
    if checkpoint.trust_code:
        yield "trusted", "the checkpoint's own code, which is in the weights' digest"
    if plan.builder:
        yield "builder", _pinned(plan.builder)
    if model.is_gguf and plan.export:
        yield "converted", f"to GGUF in {plan.export.environment.stack.name}, and checked against its source"
    if quantize := model.model.quantize:
        options = quantize.model_dump(exclude={"calibration", "samples"})
        yield "quantised", quantize.method if model.is_gguf else _options(options)
        if drawn := plan.calibration:
            samples = f"{quantize.samples} unscored samples of {drawn.dataset.name}"
            yield "calibration", f"{samples}, sha256 {drawn.shard[:12]}"
    if plan.tokenizer:
        yield "tokenizer", _pinned(plan.tokenizer)
    for name, steps in (("pre-processing", model.preprocess), ("post-processing", model.postprocess)):
        if steps:
            yield name, "\n".join(f"{step.name}({_options(step.options)})" for step in steps)
    for code in plan.code.values():
        yield "custom code", _pinned(code)
    # Arrays that are only loaded keep their own layout and type.
    if (layout := model.preprocessing.layout) and model.preprocess[0].name != "load":
        yield "input", f"{layout}, {model.input.dtype or 'float32'}"
    chosen = {
        "all": "all",
        "first": f"the first {data.samples} of",
        "random": f"{data.samples} at random (seed {plan.settings.seed}) of",
    }
    samples = f"{chosen[data.selection]} {data.available} in {plan.dataset.name}"
    yield "samples", f"{samples}, fingerprint {data.fingerprint[:12]}"
    yield from plan.dataset.prompting.items()
    if data.corpus:
        yield "corpus", f"all {sum(shard.samples for shard in data.corpus)} passages"
    if model.label_kind.has_classes:
        yield "labels", f"matched by {plan.label_match.by}"
    locked = f"lock {lock.digest[:12]} for {lock.platform}" if lock else "not locked: it is your own"
    yield "stack", f"{plan.environment.stack.name}, {locked}"
    named = {Requirement(text).name.lower() for text in plan.environment.stack.conda}
    for each in lock.conda if lock else ():
        if each.name in named:
            yield "program", f"{each.name} {each.version}, build {each.build}, sha256 {each.sha256[:12]}"
    if not (found := receipt.get("inference")):
        return
    for placement in found["placements"]:
        if image := placement.get("image"):
            node = f", on the node {placement['node']}" if "node" in placement else ""
            yield "image", f"{image['reference']}, {image['digest'] or image['id']}{node}"
    if check := found["export"]:
        exporter = plan.export.environment.stack.name if plan.export else ""
        if model.is_gguf:
            agreement = f"a KL divergence of {check['kl_divergence']:.1e} from the source"
        else:
            agreement = f"outputs within {check['largest_difference']:.1e} of the source's"
        yield "export", f"made in {exporter}; {agreement}"
    if verdict := found.get("reference"):
        yield "reference", _checked(verdict)
    software, hardware, batching = found["software"], found["hardware"], found["batching"]
    known = RUNTIMES[model.framework.name].packages if model.framework.name in RUNTIMES.names() else ()
    packages = [
        f"{name} {version}"
        for name, version in software["packages"].items()
        if name in {*known, *_SHOWN_PACKAGES}
    ]
    yield "software", ", ".join([f"Python {software['python']}", *packages])
    machine = [f"{hardware['cpu']} ({hardware['arch']})", f"usable cores: {hardware['usable_cores']}"]
    if quota := hardware["cpu_quota"]:
        machine.append(f"CPU limit: {quota:g}")
    if limit := hardware["memory_limit_bytes"]:
        machine.append(f"memory limit: {limit / 2**30:.3g} GiB")
    yield "hardware", ", ".join(machine)
    if features := hardware.get("cpu_features"):
        yield "CPU features", " ".join(features)
    runtime = dict(found["runtime"])
    if server := runtime.pop("server", None):
        yield (
            "server",
            _options(
                {key: listing(each) if isinstance(each, list) else each for key, each in server.items()}
            ),
        )
    yield "runtime", _options(runtime)
    yield "batch size", f"{batching['size']} ({batching['reason']}), ordered {batching['order']}"
    if check := batching.get("check"):
        yield "batch check", check
    yield "outputs", f"sha256 {found['outputs_sha256'][:12]}"
    if timing := receipt.get("timing"):
        yield "isolation", timing["isolation"]
        if others := timing.get("interleaved_with"):
            yield "interleaved", f"with {counted(len(others), 'other run')}"


def changes(earlier_id: str, earlier: Plan, plan: Plan) -> list[str]:
    """What moved under the same names since an earlier run."""
    same_selection = earlier.data.left_out == plan.data.left_out and all(
        getattr(earlier.settings, key) == getattr(plan.settings, key) for key in ("limit", "sample", "seed")
    )

    def digest(artifact: Artifact | None) -> str | None:
        return artifact.digest if artifact else None

    moved = {
        "The address has" if plan.model.server else "The weights have": digest(earlier.weights)
        != digest(plan.weights),
        "The builder has": digest(earlier.builder) != digest(plan.builder),
        "The quantisation has": earlier.model.model.quantize != plan.model.model.quantize,
        "The calibration samples have": (earlier.calibration and earlier.calibration.shard)
        != (plan.calibration and plan.calibration.shard),
        "The tokenizer has": digest(earlier.tokenizer) != digest(plan.tokenizer),
        "The pre-processing has": earlier.model.preprocess != plan.model.preprocess,
        "The post-processing has": earlier.model.postprocess != plan.model.postprocess,
        "The custom code has": earlier.code != plan.code,
        "The stack's packages have": earlier.environment.lock != plan.environment.lock,
        "The samples or their labels have": same_selection
        and earlier.data.fingerprint != plan.data.fingerprint,
    }
    return [f"{what} changed since the run {earlier_id}." for what, differs in moved.items() if differs]
