"""From the runners' files to predictions, metrics and verdicts, with every sample accounted for."""

from collections.abc import Iterator, Sequence

from modelassay.analysis.claims import judge_claims
from modelassay.datasets.labels import labels_by_output
from modelassay.datasets.shards import Truth
from modelassay.errors import RunError
from modelassay.files import hash_json
from modelassay.protocols import Json, Scored
from modelassay.registry import METRICS
from modelassay.runner.hardware import NATIVE_PRECISIONS
from modelassay.spec.plan import Plan
from modelassay.store.records import MetricResult, Prediction, Scores

CONFIDENCE = 0.95


def labelled(plan: Plan, answers: Sequence[Json]) -> list[list[str]]:
    """Each answer's best classes, in the dataset's terms."""
    widths = {answer["outputs"] for answer in answers}
    if len(widths) > 1:
        raise RunError(
            "the number of scores varies between samples; "
            'name the classifier\'s own with "output: {name: NAME}"'
        )
    labels = labels_by_output(plan.label_match, widths.pop(), plan.model.output.label_offset)
    return [[labels[index] or f"(output {index})" for index in answer["classes"]] for answer in answers]


def _processor_notes(plan: Plan, hardware: Json) -> Iterator[str]:
    if plan.target.hardware.accelerator or not (features := set(hardware.get("cpu_features", ()))):
        return
    precision, quantize = plan.model.precision, plan.model.model.quantize
    if precision in NATIVE_PRECISIONS and not NATIVE_PRECISIONS[precision] & features:
        yield f"This processor has no {precision} instructions, so the speed says nothing of one that has."
    saturates = hardware["arch"] == "x86_64" and not any("vnni" in each for each in features)
    if quantize and saturates and not quantize.reduce_range:
        yield 'Without VNNI, this processor\'s 8-bit products can saturate; "reduce_range: true" avoids that.'


def score_shards(plan: Plan, truth: Sequence[Truth], shards: Sequence[Json]) -> Scores:
    rows = [row for shard in shards for row in shard["predictions"]]
    if [row["id"] for row in rows] != [each.id for each in truth]:
        raise RunError(
            f"the {len(rows)} predictions are not those of the {len(truth)} samples; start a new run"
        )
    ranked = labelled(plan, [row["answer"] for row in rows])
    predictions = [
        Prediction(
            sample_id=sample.id,
            sample_sha256=sample.sha256,
            label=sample.label,
            ranked=labels,
            scores=row["answer"]["scores"],
            output_sha256=row["output_sha256"],
        )
        for sample, row, labels in zip(truth, rows, ranked, strict=True)
    ]
    scored = [Scored(each.label, each.ranked) for each in predictions]
    metrics = [
        MetricResult(name, METRICS[name].version, **vars(METRICS[name].estimate(scored, CONFIDENCE)))
        for name in plan.model.metric_names
    ]
    truncated = sum(row["truncated"] for row in rows)
    notes = (
        [f"{truncated} of {len(rows)} samples were cut to the tokenizer's max_length."] if truncated else []
    )
    notes += [f"The manifest contradicts its model: {each.message}." for each in plan.contradictions]
    notes += _processor_notes(plan, shards[0]["hardware"])
    if "top5" in plan.model.metric_names and (outputs := rows[0]["answer"]["outputs"]) <= 5:
        notes.append(f"With {outputs} classes, top5 says nothing.")
    if len(shards) > 1 and len({hash_json([shard["hardware"], shard["software"]]) for shard in shards}) > 1:
        notes.append("The shards were scored on different machines; the receipt describes the first.")
    observed = {key: shards[0][key] for key in ("hardware", "software", "runtime", "batching", "export")}
    observed |= {"truncated": truncated, "outputs_sha256": hash_json([row["output_sha256"] for row in rows])}
    return Scores(metrics, judge_claims(plan, scored), predictions, notes, observed)
