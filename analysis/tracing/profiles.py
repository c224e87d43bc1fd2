"""From a trace's passes to tables. Each level's figures come from its own pass."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median, median_high
from typing import TypeVar

from modelassay.analysis.tracing.layer_types import layer_type
from modelassay.profiles import PREDICT
from modelassay.protocols import Json
from modelassay.runner.spans import CONTAINERS, QUERY
from modelassay.runtimes.profiling.shapes import written
from modelassay.store.profile_records import (
    CounterResult,
    KernelResult,
    LayerBenchmark,
    LayerClock,
    LayerResult,
    LayerTypeResult,
    LevelResult,
    Overview,
    Profile,
    StepResult,
)

K = TypeVar("K", bound=Hashable)
_SERIES_POINTS = 120


def build_profile(trace: Json | None, benchmarks: Json | None, process: Json, accelerated: bool) -> Profile:
    """`process` has the batch size, the threads, and whether it was emulated."""
    trace = trace or {"passes": [], "peaks": None}
    passes = {each["level"]: each for each in trace["passes"] if "unavailable" not in each}
    queries = passes["layer"]["queries"] if "layer" in passes else []
    clock: LayerClock = "cpu"
    if accelerated:
        clock = "device" if any(each["kernels"] for each in queries) else "launch"
    timed = [_layer_times(query, clock) for query in queries]
    outside = [
        query["duration"] - sum(ns for _, ns in calls) for query, calls in zip(queries, timed, strict=True)
    ]
    layers = _layers(trace["layers"], timed) if queries else []
    steps = _steps(passes["model"]["spans"]) if "model" in passes else []
    if clock == "device":
        # A profiler slows the host and not the kernels, so its own pass would show too much idling.
        busy_ms = sum(each.ms for each in layers)
        outside = [(each.ms - busy_ms) * 1e6 for each in steps if each.name == PREDICT]
    peak_flops, peak_bytes = trace["peaks"] or (None, None)
    return Profile(
        Overview(
            process["batch_size"],
            process["threads"],
            process["emulated"],
            clock,
            max(0, median(outside)) / 1e6 if outside else None,
            peak_flops,
            peak_bytes,
            benchmarks["whole_ns"] / 1e6 if benchmarks else None,
        ),
        [_level(each) for each in trace["passes"]],
        steps,
        layers,
        _by_type(layers),
        _kernels(trace, passes["library"]["queries"]) if "library" in passes else [],
        [
            _counter(each, len(_durations(passes["hardware"])))
            for each in passes.get("hardware", {}).get("counters", [])
        ],
        [_benchmark(each) for each in benchmarks["layers"]] if benchmarks else [],
    )


def _typical(queries: Sequence[Iterable[tuple[K, int]]]) -> dict[K, tuple[int, int]]:
    """For each key, its calls and the sum of their amounts in the median query. A query without it has 0."""
    calls: dict[K, list[int]] = defaultdict(lambda: [0] * len(queries))
    amounts: dict[K, list[int]] = defaultdict(lambda: [0] * len(queries))
    for index, query in enumerate(queries):
        for key, amount in query:
            calls[key][index] += 1
            amounts[key][index] += amount
    return {key: (median_high(calls[key]), median_high(amounts[key])) for key in calls}


def _durations(traced: Json) -> list[int]:
    if "queries" in traced:
        return [each["duration"] for each in traced["queries"]]
    return [duration for name, _, duration, *_ in traced["spans"] if name == QUERY]


def _level(traced: Json) -> LevelResult:
    if "unavailable" in traced:
        return LevelResult(traced["level"], None, None, None, 0, None, traced["unavailable"])
    extra = [ratio - 1 for ratio in traced["ratios"]]
    durations = _durations(traced)
    return LevelResult(
        traced["level"], median(extra), min(extra), max(extra), len(durations), median(durations) / 1e6, None
    )


def _steps(spans: Sequence[tuple[str, int, int]]) -> list[StepResult]:
    # A span is written when it ends, so a query's own follows its steps.
    queries: list[list[tuple[str, int]]] = [[]]
    for name, _, duration, *_ in spans:
        if name == QUERY:
            queries.append([])
        elif name not in CONTAINERS:
            queries[-1].append((name, duration))
    return [StepResult(name, ns / 1e6) for name, (_, ns) in _typical(queries[:-1]).items()]


def _layer_times(query: Json, clock: LayerClock) -> list[tuple[int, int]]:
    """Each call's layer and nanoseconds."""
    if clock != "device":
        return [(layer, duration) for layer, _, duration in query["layers"]]
    on_device = [0] * len(query["layers"])
    for _, _, duration, call, stream in query["kernels"]:
        if call is not None and stream is not None:
            on_device[call] += duration
    return [(call[0], ns) for call, ns in zip(query["layers"], on_device, strict=True)]


def _layers(described: Sequence[Json], queries: Sequence[Sequence[tuple[int, int]]]) -> list[LayerResult]:
    """By name, since one layer has a description for each shape of input."""
    names = [(each["name"], each["operator"]) for each in described]

    def amounts(field: str) -> Mapping[tuple[str, str], int]:
        values = [each[field] for each in described]
        known = [
            [(names[layer], values[layer]) for layer, _ in query if values[layer] is not None]
            for query in queries
        ]
        return {name: amount for name, (calls, amount) in _typical(known).items() if calls}

    times = _typical([[(names[layer], ns) for layer, ns in query] for query in queries])
    sizes = [amounts(field) for field in ("output_bytes", "flops", "moved_bytes")]
    middle = sorted(queries, key=lambda query: sum(described[layer]["flops"] or 0 for layer, _ in query))
    shapes = {names[layer]: described[layer]["shapes"] for layer, _ in middle[len(middle) // 2]}
    return [
        LayerResult(
            *name, layer_type(name[1]), shapes.get(name), calls, ns / 1e6, *(each.get(name) for each in sizes)
        )
        for name, (calls, ns) in times.items()
        if calls
    ]


def _by_type(layers: Sequence[LayerResult]) -> list[LayerTypeResult]:
    groups: dict[str, list[LayerResult]] = defaultdict(list)
    for layer in layers:
        groups[layer.type].append(layer)
    totals = (
        LayerTypeResult(
            name,
            sum(each.calls for each in group),
            sum(each.ms for each in group),
            sum(each.flops or 0 for each in group) or None,
        )
        for name, group in groups.items()
    )
    return sorted(totals, key=lambda each: -each.ms)


def _kernels(trace: Json, queries: Sequence[Json]) -> list[KernelResult]:
    details: dict[tuple[str, str | None], str] = {}

    def calls(query: Json) -> Iterator[tuple[tuple[str, str | None], int]]:
        for kernel, _, duration, call, _ in query["kernels"]:
            name, detail = trace["kernels"][kernel]
            key = name, None if call is None else trace["layers"][query["layers"][call][0]]["name"]
            details.setdefault(key, detail)
            yield key, duration

    found = _typical([calls(query) for query in queries])
    return [KernelResult(*key, details[key], count, ns / 1e6) for key, (count, ns) in found.items() if count]


def _counter(counter: Json, queries: int) -> CounterResult:
    about = counter["name"], counter["unit"], counter["cumulative"]
    if counter["unavailable"]:
        return CounterResult(*about, None, [], counter["unavailable"])
    stretches = counter["stretches"]
    step = -(-sum(map(len, stretches)) // _SERIES_POINTS)
    series, elapsed = [], 0.0
    for stretch in stretches:
        # The last reading may follow the one before at once, and a rate over no time means nothing.
        for (before, earlier), (after, later) in pairwise(
            [stretch[0], *stretch[step : -step - 1 : step], stretch[-1]]
        ):
            elapsed += (after - before) / 1e6
            series.append(
                [elapsed, (later - earlier) * 1e9 / (after - before) if counter["cumulative"] else later]
            )
    if counter["cumulative"]:
        return CounterResult(
            *about, sum(each[-1][1] - each[0][1] for each in stretches) / queries, series, None
        )
    return CounterResult(*about, max(level for each in stretches for _, level in each), series, None)


def _benchmark(layer: Json) -> LayerBenchmark:
    return LayerBenchmark(
        layer["name"],
        layer["operator"],
        layer_type(layer["operator"]),
        written(layer["shapes"]),
        layer["count"],
        None if layer["ns"] is None else layer["ns"] / 1e6,
        layer["unavailable"],
    )
