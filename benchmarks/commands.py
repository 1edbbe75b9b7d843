"""Running a whole command, and measuring it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Timed:
    seconds: float
    cpu_seconds: float
    counts: dict[str, int]
    megabytes: float | None = None
    """The most memory that the process held, if it had one to itself."""


@dataclass(frozen=True)
class Command:
    """A module's `main`, which prints a line of JSON."""

    module: str
    arguments: tuple[str, ...]

    def in_new_process(self) -> Timed:
        code = f"from {self.module} import main; main()"
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", code, *self.arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=ROOT,
            text=True,
        ) as process:
            printed = process.stdout.read() if process.stdout else ""
            usage = os.wait4(process.pid, 0)[2]
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cpu = usage.ru_utime + usage.ru_stime
        return Timed(time.perf_counter() - start, cpu, _counts(printed), peak)

    def in_this_process(self) -> Timed:
        """With no start-up, once the same kind of command has run here before."""
        main, out = import_module(self.module).main, TextIOWrapper(BytesIO(), "utf-8")
        with (
            mock.patch("sys.argv", [self.module, *self.arguments]),
            redirect_stdout(out),
            redirect_stderr(out),
        ):
            start, cpu = time.perf_counter(), time.process_time()
            with suppress(SystemExit):
                main()
            spent = time.perf_counter() - start, time.process_time() - cpu
        out.seek(0)
        return Timed(*spent, _counts(out.read()))


def check(path: Path, project: Path, id_columns: tuple[str, ...]) -> Command:
    named = [word for column in id_columns for word in ("--id", column)]
    options = ["--name", "layer", "--project", str(project), "--new-history", "--no-docs"]
    return Command("ge_spatial.cli", ("check", str(path), *named, *options, "--format", "json"))


def peer(tool: str, path: Path, folder: Path) -> Command:
    return Command("benchmarks.peer", (tool, str(path), str(folder)))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def _counts(printed: str) -> dict[str, int]:
    lines = [line for line in printed.splitlines() if line.startswith("{")]
    if not lines:
        raise SystemExit(f"The command gave no result:\n{printed}")
    result: dict[str, Any] = json.loads(lines[-1])
    if "profile" in result:
        result = result["profile"] | (result["changes"] or {})
        result["invalid"] = result["invalid_geometries"]
    names = ("rows", "vertices", "invalid", "added", "dropped", "changed", "moved")
    return {name: result[name] for name in names if name in result}
