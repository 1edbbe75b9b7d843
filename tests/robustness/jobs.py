"""`ge-spatial check` in processes of their own, forked from one that has done the imports."""

import multiprocessing
import os
import resource
import sys
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ge_spatial.store import Store
from ge_spatial.workflows.projects import embedded_store
from tests.support import parcels

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["ge_spatial.api", "ge_spatial.cli", __name__])


def _main(arguments, log, limits, started):
    from ge_spatial.cli import main

    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.pop("CI", None)
    if resource.RLIMIT_DATA in limits:  # it counts what Arrow's own allocator merely reserves
        pa.set_memory_pool(pa.system_memory_pool())
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))
    sys.argv = ["ge-spatial", *arguments]
    started.set()
    main()


class Job:
    def __init__(self, arguments, log, limits):
        """`limits` are those of the `resource` module."""
        self._log, started = log, _PROCESSES.Event()
        self._process = _PROCESSES.Process(target=_main, args=(arguments, log, limits, started))
        self._process.start()
        assert started.wait(120)

    def send(self, number, after):
        self._process.join(after)
        if self._process.is_alive():
            os.kill(self._process.pid, number)
        return self

    def end(self):
        """Its exit status, and what it printed."""
        self._process.join(180)
        self._process.kill()
        return self._process.exitcode, self._log.read_text()


@dataclass
class Team:
    """Deliveries that each pass against any other, and the project that they are checked in."""

    folder: Path
    url: str | None = None
    rows: int = 3000
    made: int = 0

    @property
    def store(self):
        return Store(self.url or embedded_store(self.folder / "project"))

    def arguments(self, name="parcels"):
        self.made += 1
        path, frame = self.folder / f"{self.made}.parquet", parcels(self.rows)
        frame.loc[self.made % self.rows, "height"] += 1
        frame.to_parquet(path)
        where = ["--project", str(self.folder / "project"), *["--store", self.url] * bool(self.url)]
        return ["check", str(path), "--name", name, "--id", "parcel_id", *where]

    def start(self, arguments=None, limits=None):
        arguments = arguments or self.arguments()
        return Job(arguments, Path(arguments[1]).with_suffix(".log"), limits or {})

    def runs(self, name="parcels"):
        """All of them, having seen that the history is whole."""
        store = self.store
        ledger = store.ledger(name)
        runs = store.runs(name, [entry.run for entry in ledger.entries])
        assert [run.run for run in runs] == list(range(1, len(runs) + 1))
        assert not runs or store.snapshot(name, ledger.reference.run).rows == self.rows
        for run in runs:
            assert run.profile.rows == self.rows
            assert (run.reference is None) == (run.changes is None)
            assert run.reference is None or runs[run.reference - 1].accepted
        return runs

    def page(self, run):
        site = self.folder / "project/gx/uncommitted/data_docs/local_site"
        return site / f"spatial/layers/{run.name}/run-{run.run}.html"
