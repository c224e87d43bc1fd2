"""The latest finished run of every series, without its bulk."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, func, select

from modelassay.store.database import transaction
from modelassay.store.records import ClaimResult, MetricResult, Run, Timing
from modelassay.store.schema import claims, metrics, runs, timings
from modelassay.store.store import Store, in_utc

_SERIES = ("model", "model_version", "dataset", "stack", "target", "precision")
# Both engines limit the parameters of one statement.
_IDS_AT_ONCE = 10_000


def latest_runs(store: Store) -> list[Run]:
    """Each has its metrics, claims and single-stream timings, but no latencies, spans or quality checks."""
    newest_first = (runs.c.created_at.desc(), runs.c.id.desc())
    age = func.row_number().over(partition_by=[runs.c[name] for name in _SERIES], order_by=newest_first)
    ranked = select(runs.c.id, age.label("age")).where(runs.c.status == "done").subquery()
    columns = [runs.c[field.name] for field in fields(Run) if field.name in runs.c]
    latest = select(*columns).join(ranked, ranked.c.id == runs.c.id).where(ranked.c.age == 1)
    with transaction(store.engine) as connection:
        rows = connection.execute(latest.order_by(*newest_first)).all()
        ids = [row.id for row in rows]
        scored, judged = (_rows(connection, table, ids) for table in (metrics, claims))
        timed = _rows(connection, timings, ids, timings.c.scenario == "single-stream")
    return [
        Run(
            **{name: in_utc(value) for name, value in row._asdict().items()},
            metrics={each["name"]: MetricResult(**each) for each in scored[row.id]},
            claims=[ClaimResult(**each) for each in judged[row.id]],
            timings=[Timing(**each, latencies_ms=()) for each in timed[row.id]],
            quality_checks=(),
            spans=(),
        )
        for row in rows
    ]


def _rows(
    connection: Connection, table: Table, ids: Sequence[str], *conditions: ColumnElement[bool]
) -> dict[str, list[dict[str, Any]]]:
    columns = [each for each in table.c if each.name not in ("run_id", "position", "latencies_ms")]
    names = [each.name for each in columns]
    query = select(table.c.run_id, *columns).where(*conditions).order_by(table.c.position)
    found = defaultdict(list)
    for start in range(0, len(ids), _IDS_AT_ONCE):
        some = table.c.run_id.in_(ids[start : start + _IDS_AT_ONCE])
        for run_id, *values in connection.execute(query.where(some)):
            found[run_id].append(dict(zip(names, values, strict=True)))
    return found
