"""The one page of a sweep."""

from collections.abc import Callable, Sequence

from modelassay.analysis import regression_tables, sweep_tables
from modelassay.analysis.report import render_page
from modelassay.analysis.sweep_charts import cells_chart
from modelassay.analysis.sweep_tables import Result
from modelassay.analysis.tables import Table
from modelassay.store.records import Prediction
from modelassay.store.sweep_records import Regression, SweepRun


def render_sweep(
    sweep: SweepRun, regressions: Sequence[Regression], predictions_of: Callable[[str], Sequence[Prediction]]
) -> str:
    results = [
        Result(each.cell, each.run, each.check.verdict if each.check else None, each.notes)
        for each in sweep.outcomes
        if each.run and each.run.status == "done"
    ]
    return render_page(
        "sweep.html",
        title=f"Sweep {sweep.sweep}",
        sweep=sweep,
        failures=Table(["cell", "error"], [[each.cell.label, str(each.error)] for each in sweep.failures]),
        regressions=[regression_tables.regression_json(each) for each in regressions],
        groups=[
            (each, sweep_tables.pairings_table(each, predictions_of))
            for each in sweep_tables.comparable(results)
        ],
        left_out=list(sweep_tables.left_out_lines(sweep_tables.left_out_json(sweep.left_out))),
        cells_chart=cells_chart,
        wording=regression_tables,
        tables=sweep_tables,
    )
