"""What each step of a pipeline gives for a few samples. No model is loaded."""

import io
import pkgutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from modelassay.protocols import Json, Modality, Preprocessing
from modelassay.runner.expectations import survey
from modelassay.runner.job import Job, deliver

SAMPLES_FOLDER = "samples"
# The last entry of a trail: the sample as a batch of one, in the model's layout and type.
INPUT = "input"


def record_file(name: str) -> str:
    return f"{name}.npz"


def record_steps(job: Job) -> Json:
    """For each file NAME in the samples' folder, the arrays in the order of the names that are returned."""
    assert job.workload
    workload = job.workload
    survey(workload)
    modality: Modality = pkgutil.resolve_name(workload.modality)
    steps = [modality.steps[name](**options) for name, options in workload.steps]
    tokenizer = Path(workload.tokenizer_path) if workload.tokenizer_path else None
    pipeline = modality.pipeline(Preprocessing(steps, workload.layout, workload.dtype), tokenizer)
    names: list[str] = []
    for file in Path(SAMPLES_FOLDER).iterdir():
        content = file.read_bytes()
        trail = [(name, np.array(value)) for name, value in pipeline.walk(content)]
        batch = pipeline.collate([pipeline.prepare(content, lambda _: nullcontext())])
        trail.append((INPUT, np.concatenate([batch[name] for name in sorted(batch)])))
        names, buffer = [name for name, _ in trail], io.BytesIO()
        np.savez(buffer, *(value for _, value in trail))
        deliver(record_file(file.name), buffer.getvalue())
    return {"steps": names}
