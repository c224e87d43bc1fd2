"""The lists that the pages show. Each holds only the runs that its store finds."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import and_, false, func, or_, select, true

from modelassay.spec.sweep import Cell
from modelassay.store.database import execute
from modelassay.store.reading import IS_LATER_TRACE, IS_RESULT, NOT_SUPERSEDED, SERIES, SINGLE_STREAM
from modelassay.store.records import Run, Status
from modelassay.store.schema import cells, checks, claims, profiles, runs, sweep_runs, timings
from modelassay.store.store import Store
from modelassay.store.sweep_records import SweepStatus


class Owner(NamedTuple):
    """What decides who may see a run."""

    # None for a run of the command line.
    dag: str | None
    model: str
    target: str


class Board(NamedTuple):
    """One set of a dataset's samples."""

    task: str | None
    dataset: str
    fingerprint: str
    samples: int
    models: int
    last_run: datetime
    source: str | None


class SweepHead(NamedTuple):
    id: str
    sweep: str
    status: SweepStatus
    created_at: datetime
    origin: str | None


def owners(store: Store) -> list[Owner]:
    query = select(runs.c.dag, runs.c.model, runs.c.target).where(NOT_SUPERSEDED).distinct()
    return list(map(Owner._make, execute(store.engine, query).all()))


def owner_of(store: Store, run: Run) -> Owner:
    return Owner(
        execute(store.engine, select(runs.c.dag).filter_by(id=run.id)).scalar(), run.model, run.target
    )


def owned_by(store: Store, chosen: Collection[Owner]) -> Store:
    # Names can't hold "__". One list of texts is far quicker to search than one of pairs.
    pairs = [f"{each.model}__{each.target}" for each in chosen if not each.dag]
    of_commands = runs.c.dag.is_(None) & (runs.c.model + "__" + runs.c.target).in_(pairs)
    return store.limited_to(runs.c.dag.in_({each.dag for each in chosen if each.dag}) | of_commands)


def found_among(store: Store, ids: Collection[str]) -> set[str]:
    return set(execute(store.engine, select(runs.c.id).where(runs.c.id.in_(ids), store.visible)).scalars())


def boards(store: Store) -> list[Board]:
    """The one with the latest run first."""
    keys, last = (runs.c.dataset, runs.c.fingerprint, runs.c.samples), func.max(runs.c.created_at)
    models = func.count((runs.c.model + " " + func.coalesce(runs.c.model_source, "")).distinct())
    query = select(func.max(runs.c.task), *keys, models, last, func.max(runs.c.dataset_source))
    query = query.where(IS_RESULT, store.standing, store.visible).group_by(*keys).order_by(last.desc())
    return list(map(Board._make, execute(store.engine, query)))


def runs_on(store: Store, board: Board) -> list[Run]:
    same = (runs.c.dataset == board.dataset) & (runs.c.fingerprint == board.fingerprint)
    return store.where(and_(IS_RESULT, store.standing, same), timed_in=SINGLE_STREAM)


def runs_with_claims(store: Store, limit: int, skip: int = 0, model: str = "") -> list[Run]:
    """Of each series, the latest that judged a claim, or else the latest. The refuted come first."""
    weight = func.max(
        (claims.c.verdict != "not-judged").cast(runs.c.samples.type)
        + (claims.c.verdict == "refuted").cast(runs.c.samples.type)
    )
    own = select(weight).where(claims.c.run_id == runs.c.id).scalar_subquery().label("weight")
    weighed = (
        select(runs.c.id, runs.c.created_at, own, *(runs.c[name] for name in SERIES))
        .where(IS_RESULT, store.standing, store.visible, runs.c.model.contains(model, autoescape=True))
        .subquery()
    )
    # One whose manifest has dropped its claims counts as the latest, and so takes their verdicts away.
    first = ((func.coalesce(weighed.c.weight, 1) > 0).desc(), weighed.c.created_at.desc())
    age = func.row_number().over(partition_by=[weighed.c[name] for name in SERIES], order_by=first)
    ranked = select(weighed.c.id, weighed.c.weight, weighed.c.created_at, age.label("age")).subquery()
    query = select(ranked.c.id).where(ranked.c.age == 1, ranked.c.weight.is_not(None))
    query = query.order_by(ranked.c.weight.desc(), ranked.c.created_at.desc(), ranked.c.id)
    ids = list(execute(store.engine, query.limit(limit).offset(skip)).scalars())
    return sorted(store.where(runs.c.id.in_(ids), timed_in=false()), key=lambda run: ids.index(run.id))


def newest_runs(store: Store, limit: int, skip: int = 0, **equal_to: str) -> list[Run]:
    """An empty name sets no condition."""
    conditions = [runs.c[name] == value for name, value in equal_to.items() if value]
    return store.where(and_(true(), *conditions), limit, skip=skip, timed_in=SINGLE_STREAM)


def latest_results(store: Store, limit: int, skip: int = 0, model: str = "") -> list[Run]:
    named = runs.c.model.contains(model, autoescape=True)
    return store.where(and_(IS_RESULT, store.standing, named), limit, skip=skip, timed_in=SINGLE_STREAM)


def traced_runs(store: Store, limit: int, model: str = "") -> list[Run]:
    named = runs.c.model.contains(model, autoescape=True)
    traced = select(profiles.c.run_id).union(select(runs.c.parent).where(IS_LATER_TRACE).correlate(None))
    return store.where(and_(IS_RESULT, named, runs.c.id.in_(traced)), limit, timed_in=SINGLE_STREAM)


def failures_since(store: Store, start: datetime, limit: int) -> list[Run]:
    return store.where((runs.c.status == "failed") & (runs.c.created_at >= start), limit, timed_in=false())


def cells_failed_without_run(store: Store, sweep_ids: Collection[str]) -> list[tuple[str, Cell, str]]:
    """Each with its sweep's id and its error. A broken manifest fails before there is a run."""
    has_run = select(runs.c.id).where(runs.c.origin == cells.c.origin).exists()
    query = select(cells).where(cells.c.sweep_run_id.in_(sweep_ids), cells.c.error.is_not(None), ~has_run)
    rows = execute(store.engine, query.order_by(cells.c.position))
    return [(row.sweep_run_id, Cell.model_validate(row.cell), row.error) for row in rows]


def last_attempts(store: Store, models: Collection[str]) -> dict[tuple[str, str, str], tuple[str, Status]]:
    """By model, version and target, the id and status of the newest evaluation."""
    keys = (runs.c.model, runs.c.model_version, runs.c.target)
    query = select(*keys, runs.c.id, runs.c.status).filter_by(purpose="evaluation")
    query = query.where(runs.c.model.in_(models), NOT_SUPERSEDED, store.visible).order_by(runs.c.created_at)
    rows = execute(store.engine, query)
    return {(row.model, row.model_version, row.target): (row.id, row.status) for row in rows}


def history_of(store: Store, run: Run, limit: int) -> list[Run]:
    """The latest evaluations of its series on as many samples, the oldest first.

    They have only the timings that were taken as its own first of each scenario was, on the same hardware.
    """
    names = ("model", "dataset", "stack", "target", "precision", "samples")
    same = [runs.c[name] == getattr(run, name) for name in names]
    # A nightly check compares a cell with its baseline, wherever the manifest takes its files from.
    watched = select(checks.c.series_id).where(checks.c.id == run.id)
    same.append(
        ((runs.c.model_source == run.model_source) & (runs.c.dataset_source == run.dataset_source))
        | runs.c.id.in_(select(checks.c.id).where(checks.c.series_id.in_(watched)))
    )
    method = ("scenario", "batch_size", "threads", "duration")
    firsts = {each.scenario: each for each in reversed(run.timings)}.values()
    timed_in = (and_(*(timings.c[name] == getattr(each, name) for name in method)) for each in firsts)
    found = store.where(and_(IS_RESULT, *same), limit, timed_in=or_(false(), *timed_in))
    return [each if each.machine == run.machine else replace(each, timings=()) for each in reversed(found)]


def sweep_heads(store: Store, **equal_to: str) -> list[SweepHead]:
    """The newest first, whoever may see their runs."""
    query = select(*(sweep_runs.c[name] for name in SweepHead._fields)).filter_by(**equal_to)
    rows = execute(store.engine, query.order_by(sweep_runs.c.created_at.desc()))
    return list(map(SweepHead._make, rows))
