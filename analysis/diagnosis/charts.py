"""The charts of a diagnosis's page."""

from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from modelassay.analysis.charts import BLUE, STYLE, VERMILION, labelled_rows, svg
from modelassay.analysis.diagnosis.records import Diagnosis, Sensitivity

_GREY = "#767676"


def _intervals(
    names: Sequence[str], rows: Sequence[tuple[float, float, float, bool]], neutral: float, text: str
) -> tuple[Figure, Axes]:
    """A row is a value, the ends of its interval, and whether it is settled."""
    figure, [panel] = labelled_rows(names, 1, 0.4)
    panel.axvline(neutral, color="#333333", linewidth=1)
    for row, (value, low, high, is_settled) in enumerate(rows):
        panel.errorbar(
            value,
            row,
            xerr=[[value - low], [high - value]],
            fmt="o",
            color=BLUE if is_settled else _GREY,
            markerfacecolor=BLUE if is_settled else "white",
            capsize=3,
            label="a difference is shown" if is_settled else "none is shown",
        )
        panel.annotate(text.format(value), (value, row), (0, 6), textcoords="offset points", ha="center")
    panel.margins(x=0.08)
    return figure, panel


def gains_chart(result: Diagnosis) -> bytes | None:
    shown = [each for each in (*result.findings, *result.unconfirmed) if each.gain.samples]
    if not shown:
        return None
    rows = [
        (100 * each.gain.value, 100 * each.gain.low, 100 * each.gain.high, each in result.findings)
        for each in shown
    ]
    with matplotlib.rc_context(STYLE):
        figure, panel = _intervals([each.aspect for each in shown], rows, 0, "{:+.1f}")
        panel.set_xlabel(f"what each change gains in {result.metric}, in points, with its 95% interval")
        if result.gap:
            panel.axvline(100 * result.gap, color=VERMILION, linestyle="--", label="gap that is left")
        return svg(figure)


def mistakes_chart(result: Sensitivity) -> bytes:
    gains = {each.mistake: each.gain for each in result.mistakes if each.gain}
    rows = [
        (100 * each.value, 100 * each.low, 100 * each.high, each.p_value < 0.05) for each in gains.values()
    ]
    with matplotlib.rc_context(STYLE):
        figure, panel = _intervals(list(gains), rows, 0, "{:+.1f}")
        # A point and eighty points must both be readable.
        panel.set_xscale("symlog", linthresh=5, linscale=1.2)
        ticks = [-100, -50, -20, -10, -5, -2, 0, 2, 5, 10, 20, 50, 100]
        panel.set_xticks(ticks, [f"{tick:+}" if tick else "0" for tick in ticks])
        panel.set_xlim(-130, 1.5 * max(high for _, _, high, _ in rows) + 2)
        panel.set_xlabel(
            f"change in {result.metric}, in points, with its 95% interval; the scale is logarithmic beyond 5"
        )
        return svg(figure)


def speed_chart(result: Sensitivity) -> bytes | None:
    if not result.speed:
        return None
    rows = [(each.ratio, each.low, each.high, each.verdict in ("slower", "faster")) for each in result.speed]
    with matplotlib.rc_context(STYLE):
        figure, panel = _intervals([each.setting for each in result.speed], rows, 1, "{:.2f}×")
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.set_xlabel("latency against the default's, with its 99% interval")
        return svg(figure)
