"""The store's tables. A change here needs a migration in `migrations/versions`."""

from __future__ import annotations

import sqlalchemy as sa

VERSION = "1"
"""The store's format: the revision of the last migration."""
VERSION_TABLE = "ge_spatial_version"

metadata = sa.MetaData()

layers = sa.Table(
    "ge_spatial_layers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("scope", sa.Text, nullable=False),
)

runs = sa.Table(
    "ge_spatial_runs",
    metadata,
    sa.Column("layer", sa.Text, sa.ForeignKey(layers.c.name), primary_key=True),
    sa.Column("run", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("entry", sa.Text, nullable=False),
    sa.Column("evidence", sa.Text, nullable=False),
)

# Acceptances, threshold changes and the outcomes of actions, as JSON. Never updated or deleted.
events = sa.Table(
    "ge_spatial_events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("layer", sa.Text, sa.ForeignKey(layers.c.name), nullable=False, index=True),
    sa.Column("run", sa.Integer),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

# Little-endian 64-bit hashes of a run's faults (by code) and of its retired ids.
keys = sa.Table(
    "ge_spatial_keys",
    metadata,
    sa.Column("layer", sa.Text, sa.ForeignKey(layers.c.name), primary_key=True),
    sa.Column("run", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# A snapshot is written before its run, and belongs to none until that is recorded.
snapshots = sa.Table(
    "ge_spatial_snapshots",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("layer", sa.Text, nullable=False),
    sa.Column("run", sa.Integer),
    sa.Column("chunks", sa.Integer),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
)

chunks = sa.Table(
    "ge_spatial_chunks",
    metadata,
    sa.Column("snapshot", sa.Text, sa.ForeignKey(snapshots.c.id), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
