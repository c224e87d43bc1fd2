"""Series, their checks and their regressions."""

from sqlalchemy import select

from modelassay.store.database import transaction
from modelassay.store.schema import series
from modelassay.store.store import Store


class Watch:
    def __init__(self, store: Store) -> None:
        self._engine = store.engine

    def needed_runs(self) -> set[str]:
        """The baselines, which checks time and trace again."""
        with transaction(self._engine) as connection:
            return set(connection.scalars(select(series.c.baseline_id)))
