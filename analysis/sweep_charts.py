"""The chart of a sweep's report."""

from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from modelassay.analysis.charts import BLUE, ORANGE, STYLE, arms_of, svg
from modelassay.analysis.sweep_tables import Result, marked_rate, short_label
from modelassay.analysis.units import axis_label, factor

_MOST_ROWS = 64


def cells_chart(results: Sequence[Result]) -> bytes | None:
    """Each cell's first metric beside its throughput, in the order of the table."""
    if not 1 < len(results) <= _MOST_ROWS:
        return None
    metric, first = next(iter(results[0].run.metrics.items()))
    timings = [
        next((timing for timing, _ in each.timings if timing and not timing.emulated), None)
        for each in results
    ]
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 1 + 0.24 * len(results)), layout="constrained")
        accuracy, *speeds = figure.subplots(1, 1 + any(timings), sharey=True, squeeze=False)[0]
        accuracy.set_yticks(range(len(results)), [short_label(each, results) for each in results])
        accuracy.set_ylim(len(results) - 0.5, -0.5)
        accuracy.set_xlabel(f"{axis_label(metric, first.scale)}, with its 95% interval")
        accuracy.grid(axis="x", color="#e4e4e4")
        for row, each in enumerate(results):
            if found := each.run.metrics.get(metric):
                accuracy.errorbar(
                    factor(found.scale) * found.value,
                    row,
                    xerr=arms_of(found),
                    fmt="o",
                    color=BLUE,
                    capsize=2,
                    ms=4,
                )
        for speed in speeds:
            timed = {row: timing for row, timing in enumerate(timings) if timing}
            bars = speed.barh(list(timed), [each.samples_per_s for each in timed.values()], 0.7, color=ORANGE)
            speed.bar_label(bars, list(map(marked_rate, timed.values())), padding=3)
            speed.locator_params(axis="x", nbins=4)
            speed.set_xlabel("the model's samples/s")
            speed.margins(x=0.25)
            speed.grid(axis="x", color="#e4e4e4")
        return svg(figure)
