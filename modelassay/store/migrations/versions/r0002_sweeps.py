"""Sweeps, regressions and diagnoses."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)


def _columns(kind: Any, names: str) -> list[sa.Column[Any]]:
    """A name that ends in ? may be null."""
    return [sa.Column(name.rstrip("?"), kind, nullable=name.endswith("?")) for name in names.split()]


def _link(name: str, table: str) -> sa.Column[str]:
    return sa.Column(name.rstrip("?"), sa.Text, sa.ForeignKey(f"{table}.id"), nullable=name.endswith("?"))


def _id() -> sa.Column[str]:
    return sa.Column("id", sa.Text, primary_key=True)


def upgrade() -> None:
    op.add_column("runs", sa.Column("precision", sa.Text))
    op.create_table(
        "sweep_runs",
        _id(),
        *_columns(sa.Text, "sweep status origin? html?"),
        *_columns(_TIME, "created_at finished_at?"),
        *_columns(sa.JSON, "rules? left_out"),
        sa.Index("sweep_runs_by_sweep", "sweep", "created_at"),
    )
    op.create_table(
        "cells",
        sa.Column("sweep_run_id", sa.Text, sa.ForeignKey("sweep_runs.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        _link("run_id?", "runs"),
        *_columns(sa.JSON, "cell"),
        *_columns(sa.Text, "origin? error?"),
        sa.Index("cells_by_origin", "origin"),
    )
    op.create_table("series", _id(), _link("baseline_id", "runs"), *_columns(sa.JSON, "cell"))
    op.create_table(
        "checks",
        _id(),
        _link("series_id", "series"),
        _link("run_id?", "runs"),
        _link("baseline_id", "runs"),
        *_columns(sa.Text, "sweep cell_key verdict configuration?"),
        *_columns(_TIME, "created_at"),
        *_columns(sa.JSON, "notes figures"),
        *_columns(sa.Boolean, "speed_settled"),
        sa.Index("checks_by_series", "series_id", "created_at"),
        sa.Index("checks_by_cell", "cell_key", "created_at"),
    )
    op.create_table(
        "regressions",
        sa.Column("number", sa.Integer, primary_key=True),
        _link("series_id", "series"),
        _link("baseline_id", "runs"),
        _link("run_id?", "runs"),
        *_columns(sa.Text, "sweep kind state summary"),
        *_columns(sa.JSON, "causes"),
        *_columns(_TIME, "opened_at closed_at? alerted_at?"),
        sa.Index("regressions_by_series", "series_id", "state"),
    )
    op.create_table(
        "diagnoses",
        _id(),
        _link("run_id", "runs"),
        *_columns(sa.Text, "kind verdict html origin?"),
        *_columns(_TIME, "created_at"),
        *_columns(sa.JSON, "content"),
        sa.Index("diagnoses_by_run", "run_id"),
    )
