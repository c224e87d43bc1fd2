"""Self-contained HTML pages."""

import base64
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import jinja2

from modelassay import __version__
from modelassay.analysis import charts, profile_charts, profile_tables, tables
from modelassay.analysis.claims import diagnose_command, is_refuted
from modelassay.analysis.comparison import Group
from modelassay.analysis.diagnosis import charts as diagnosis_charts
from modelassay.analysis.diagnosis import wording
from modelassay.analysis.diagnosis.records import Diagnosis, Sensitivity
from modelassay.analysis.failures import failure_blocks
from modelassay.analysis.layer_comparison import difference_blocks
from modelassay.analysis.receipts import receipt_table
from modelassay.analysis.timing_tables import timing_blocks
from modelassay.protocols import Json
from modelassay.store.profile_records import Profile
from modelassay.store.records import Prediction


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg_uri"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    environment.globals["version"] = __version__
    return environment


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def render_diagnosis(result: Diagnosis | Sensitivity) -> str:
    return render_page(
        "diagnosis/page.html",
        title=wording.heading(result),
        result=result,
        wording=wording,
        charts=diagnosis_charts,
    )


def render_report(
    groups: Sequence[Group],
    receipts: Mapping[str, Mapping[str, Json]],
    profiles: Mapping[str, Profile],
    predictions_of: Callable[[str], Sequence[Prediction]],
) -> str:
    """The runs whose receipts are given are shown in full. The others stand only in the comparison."""
    runs = [run for group in groups for run in group.runs]
    detailed = [run for run in runs if run.id in receipts]
    return render_page(
        "report.html",
        title=", ".join(dict.fromkeys(run.model for run in detailed)),
        groups=groups,
        runs=runs,
        detailed=[(run, receipt_table(receipts[run.id])) for run in detailed],
        profiles=profiles,
        failures={run.id: list(failure_blocks(run, predictions_of(run.id))) for run in detailed},
        difference_blocks=difference_blocks,
        charts=charts,
        profile_charts=profile_charts,
        profile_tables=profile_tables,
        tables=tables,
        timing_blocks=timing_blocks,
        is_refuted=is_refuted,
        diagnose_command=diagnose_command,
    )
