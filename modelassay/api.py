"""The Python interface."""

import os
from collections.abc import Sequence
from typing import Any

from modelassay.cli import dispatch
from modelassay.protocols import Precision
from modelassay.spec.settings import Duration, Mode, Settings, TraceLevel
from modelassay.workspace import Workspace

_Reference = str | os.PathLike[str]


def evaluate(
    model: _Reference,
    *,
    dataset: _Reference | None = None,
    target: _Reference | None = None,
    stack: _Reference | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    batch_size: int | None = None,
    precision: Precision | None = None,
    scenario: str | None = None,
    mode: Mode | None = None,
    duration: Duration | None = None,
    repeats: int | None = None,
    batch_sizes: Sequence[int] = (),
    threads: int | Sequence[int] = (),
    latency_bound_ms: float | None = None,
    trace: TraceLevel | None = None,
    layer_benchmarks: bool = False,
    manifests: _Reference | Sequence[_Reference] = (),
) -> dict[str, Any]:
    """Evaluate a model as `modelassay run` does, store the run, and return what `--json` would print.

    `model`, `dataset`, `target` and `stack` are each a name, `name@version` or a manifest's file.
    Raises InputError for a wrong manifest, file or argument, and RunError if the work fails.
    """
    choices: dict[str, object] = {"limit": limit, "sample": sample, "seed": seed, "batch_size": batch_size}
    choices |= {"scenario": scenario, "mode": mode, "duration": duration, "repeats": repeats}
    choices |= {"batch_sizes": batch_sizes, "threads": threads, "latency_bound_ms": latency_bound_ms}
    choices |= {"precision": precision, "trace": trace, "layer_benchmarks": layer_benchmarks}
    references = {"dataset": dataset, "stack": stack, "target": target}
    order = dispatch.Order(
        [manifests] if isinstance(manifests, str | os.PathLike) else manifests,
        os.fspath(model),
        Settings.from_choices(choices),
        {kind: os.fspath(each) if each else None for kind, each in references.items()},
    )
    return dispatch.evaluate(order, Workspace.from_environment())
