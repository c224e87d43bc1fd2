"""Stored diagnoses and sensitivity tables. Each has the id of the run that it began with."""

from datetime import UTC, datetime

from sqlalchemy import insert, select

from modelassay.protocols import Json
from modelassay.store.database import transaction
from modelassay.store.schema import diagnoses, runs
from modelassay.store.store import Store


class Diagnoses:
    def __init__(self, store: Store) -> None:
        self._engine = store.engine
        self._visible = store.visible

    def save(self, content: Json, html: str, origin: str | None) -> None:
        """A second try changes nothing."""
        run_id = content["run"]
        with transaction(self._engine, writes=True) as connection:
            if not connection.scalar(select(diagnoses.c.id).filter_by(id=run_id)):
                connection.execute(
                    insert(diagnoses).values(
                        id=run_id,
                        run_id=run_id,
                        kind=content["kind"],
                        verdict=content["verdict"],
                        html=html,
                        created_at=datetime.now(UTC),
                        origin=origin,
                        content=content,
                    )
                )

    def latest(self, limit: int, skip: int = 0, **equal_to: str) -> list[Json]:
        """The contents of the newest, optionally of runs with these names or this `id`."""
        named = (runs.c[name] == value for name, value in equal_to.items())
        query = select(diagnoses.c.content).join(runs).where(*named, self._visible)
        with transaction(self._engine) as connection:
            return list(
                connection.scalars(query.order_by(diagnoses.c.created_at.desc()).limit(limit).offset(skip))
            )
