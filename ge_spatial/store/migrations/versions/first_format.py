"""Create the store."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    layer = "ge_spatial_layers.name"
    op.create_table(
        "ge_spatial_layers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("scope", sa.Text, nullable=False),
    )
    op.create_table(
        "ge_spatial_runs",
        sa.Column("layer", sa.Text, sa.ForeignKey(layer), primary_key=True),
        sa.Column("run", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("entry", sa.Text, nullable=False),
        sa.Column("evidence", sa.Text, nullable=False),
    )
    op.create_table(
        "ge_spatial_events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("layer", sa.Text, sa.ForeignKey(layer), nullable=False, index=True),
        sa.Column("run", sa.Integer),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "ge_spatial_keys",
        sa.Column("layer", sa.Text, sa.ForeignKey(layer), primary_key=True),
        sa.Column("run", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "ge_spatial_snapshots",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("layer", sa.Text, nullable=False),
        sa.Column("run", sa.Integer),
        sa.Column("chunks", sa.Integer),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "ge_spatial_chunks",
        sa.Column("snapshot", sa.Text, sa.ForeignKey("ge_spatial_snapshots.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
