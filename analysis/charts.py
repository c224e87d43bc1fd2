"""The charts of a report, as SVG."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modelassay.analysis.tables import milliseconds, run_label
from modelassay.analysis.units import axis_label, factor
from modelassay.store.records import MetricResult, Run

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, VERMILION = "#0072b2", "#e69f00", "#d55e00"
GREEN, PURPLE = "#009e73", "#cc79a7"
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "svg.hashsalt": "modelassay",
    "text.parse_math": False,
    "axes.axisbelow": True,
}


def labelled_rows(names: Sequence[str], columns: int, row_height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9, 1.1 + row_height * len(names)), layout="constrained")
    panels = list(figure.subplots(1, columns, sharey=True, squeeze=False)[0])
    for panel in panels:
        panel.set_yticks(range(len(names)), names)
        panel.set_ylim(len(names) - 0.5, -0.5)
        panel.grid(axis="x", color="#e4e4e4")
    return figure, panels


def svg(figure: Figure) -> bytes:
    if labelled := {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }:
        figure.legend(labelled.values(), labelled.keys(), loc="outside upper right", ncols=3, frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def arms_of(metric: MetricResult) -> list[list[float]]:
    return [[factor(metric.scale) * gap] for gap in (metric.value - metric.low, metric.high - metric.value)]


def accuracy_chart(runs: Sequence[Run]) -> bytes:
    metrics = list(dict.fromkeys(name for run in runs for name in run.metrics))
    with matplotlib.rc_context(STYLE):
        figure, panels = labelled_rows([run_label(run, runs) for run in runs], len(metrics), 0.35)
        for name, panel in zip(metrics, panels, strict=True):
            scale = next(run.metrics[name].scale for run in runs if name in run.metrics)
            panel.set_xlabel(axis_label(name, scale))
            for row, run in enumerate(runs):
                if metric := run.metrics.get(name):
                    panel.errorbar(
                        factor(scale) * metric.value,
                        row,
                        xerr=arms_of(metric),
                        fmt="o",
                        color=BLUE,
                        capsize=3,
                        label="measured, with 95% interval",
                    )
                for claim in run.claims:
                    if claim.metric == name and claim.verdict != "not-judged":
                        panel.plot(
                            factor(scale) * claim.claimed,
                            row,
                            "|",
                            color=VERMILION,
                            ms=16,
                            mew=2,
                            label="published",
                            zorder=3,
                        )
        return svg(figure)


def latency_chart(runs: Sequence[Run]) -> bytes | None:
    if not (timed := [run for run in runs if run.timing("model")]):
        return None
    with matplotlib.rc_context(STYLE):
        figure, [panel] = labelled_rows([run_label(run, runs) for run in timed], 1, 0.55)
        panel.set_xlabel("single-stream latency, ms: the bar is the median, and the line reaches p90")
        for scope, shift, colour in (("model", -0.19, BLUE), ("end-to-end", 0.19, ORANGE)):
            for row, run in enumerate(timed):
                if timing := run.timing(scope):
                    panel.barh(row + shift, timing.p50_ms, height=0.34, color=colour, label=scope)
                    panel.plot(
                        [timing.p50_ms, timing.p90_ms], [row + shift] * 2, color="#333333", linewidth=1
                    )
                    end = (timing.p90_ms, row + shift)
                    panel.annotate(
                        f"{milliseconds(timing.p50_ms)}, p90 {milliseconds(timing.p90_ms)}",
                        end,
                        (4, 0),
                        textcoords="offset points",
                        va="center",
                    )
        panel.margins(x=0.2)
        return svg(figure)


def batch_chart(run: Run) -> bytes | None:
    swept = [each for each in run.timings if (each.scenario, each.scope) == ("batch", "end-to-end")]
    if not swept:
        return None
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        panel = figure.subplots()
        styles = cycle(zip((BLUE, ORANGE, GREEN, PURPLE), "os^D", strict=True))
        for threads, (colour, marker) in zip(sorted({each.threads for each in swept}), styles, strict=False):
            own = sorted(
                (each for each in swept if each.threads == threads), key=lambda each: each.batch_size
            )
            points = [(each.p90_ms, each.samples_per_s) for each in own]
            panel.plot(*zip(*points, strict=True), marker=marker, color=colour, label=f"threads: {threads}")
            for each, point in zip(own, points, strict=True):
                panel.annotate(str(each.batch_size), point, (0, 7), textcoords="offset points", ha="center")
        if bound := swept[0].bound_ms:
            panel.axvline(bound, color=VERMILION, linestyle="--", label="latency bound")
        panel.set_xlabel("end-to-end p90 latency of a batch, ms; each point is marked with its batch size")
        panel.set_ylabel("samples/s")
        panel.set_xlim(left=0)
        panel.set_ylim(0, 1.2 * max(each.samples_per_s for each in swept))
        panel.grid(color="#e4e4e4")
        return svg(figure)
