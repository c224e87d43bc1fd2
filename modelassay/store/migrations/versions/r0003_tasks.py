"""Tasks other than classification."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", sa.Column("task", sa.Text))
    op.add_column("metrics", sa.Column("scale", sa.Text, nullable=False, server_default="share"))
    op.add_column(
        "metrics", sa.Column("higher_is_better", sa.Boolean, nullable=False, server_default=sa.true())
    )
    for name in ("first_token_ms", "per_token_ms"):
        op.add_column("timings", sa.Column(name, sa.Double))
    for name in ("answer", "measures"):
        op.add_column("predictions", sa.Column(name, sa.JSON))
    op.add_column("predictions", sa.Column("sample_group", sa.Text))
    runs = sa.table("runs", sa.column("id"), sa.column("task"))
    receipts = sa.table("receipts", sa.column("run_id"), sa.column("part"), sa.column("content", sa.JSON))
    task = sa.select(receipts.c.content[("model", "task")].as_string()).where(
        receipts.c.run_id == runs.c.id, receipts.c.part == "plan"
    )
    op.execute(runs.update().values(task=task.scalar_subquery()))
