"""Who is at work on what."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    attendances = op.create_table(
        "attendances",
        sa.Column("work_id", sa.Text, primary_key=True),
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("place", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("is_queued", sa.Boolean, nullable=False),
        sa.Column("lapses_at", sa.DateTime(timezone=True)),
    )
    # What an earlier release left running has a day to end.
    lapses_at = datetime.now(UTC) + timedelta(days=1)
    unknown = {"holder": "", "place": "its process", "stage": "an earlier release", "is_queued": False}
    for table in ("runs", "sweep_runs"):
        for work_id in (
            op.get_bind().scalars(sa.text(f"SELECT id FROM {table} WHERE status = 'running'")).all()
        ):
            op.execute(attendances.insert().values(work_id=work_id, lapses_at=lapses_at, **unknown))
