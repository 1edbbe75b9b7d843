"""The metric store: runs, acceptances, the audit and snapshots, in SQLite or PostgreSQL."""

from ge_spatial.store.store import Store

__all__ = ["Store"]
