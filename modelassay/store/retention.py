"""The runs whose files must stay."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from modelassay.store.database import transaction
from modelassay.store.schema import runs
from modelassay.store.store import Store

# Between a task's tries, its run counts as failed.
RETRIED_WITHIN = timedelta(days=1)


def unfinished_runs(store: Store) -> set[str]:
    """Those that are running, or failed so lately that Airflow may try them again."""
    is_recent = runs.c.finished_at > datetime.now(UTC) - RETRIED_WITHIN
    may_go_on = (runs.c.status == "running") | ((runs.c.status == "failed") & is_recent)
    with transaction(store.engine) as connection:
        return set(connection.scalars(select(runs.c.id).where(may_go_on)))
