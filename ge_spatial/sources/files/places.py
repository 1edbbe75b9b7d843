"""Where a delivery's files lie, and whether they stay as they are while they are read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ge_spatial.core.errors import CheckError
from ge_spatial.core.streams import temporary_folder

SIDE_FILES = {".shp": (".shx", ".dbf", ".prj", ".cpg"), ".gml": (".xsd",)}
_ADDRESS = re.compile(r"[a-z][\w+]+://", re.IGNORECASE)


def local_path(location: str | Path) -> Path | None:
    """None for the address of a server."""
    text = str(location)
    if text.lower().startswith("file://"):
        return Path(url2pathname(urlsplit(text).path))
    if _ADDRESS.match(text):
        return None
    return Path(text).expanduser() if text.partition("/")[0] == "~" else Path(text)


def cut_short(origin: str, evidence: str) -> CheckError:
    return CheckError(f"{origin} is cut short or damaged: {evidence}. Download or export it again.")


def refuse_one_page(origin: str, sent: int, matched: int) -> None:
    if sent < matched:
        raise CheckError(
            f"{origin} is cut short: the server sent {sent:,} of {matched:,} features. "
            "Download the whole layer."
        )


def check_size(origin: str, path: Path, expected: int) -> None:
    if (size := path.stat().st_size) < expected:
        sizes = f"{size:,} bytes of {expected:,}"
        raise cut_short(origin, f"{path.name} is shorter than its header says ({sizes})")


def read_bytes(path: Path, start: int, count: int) -> bytes:
    """Padded with zeros where the file ends sooner."""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count).ljust(count, b"\0")


def companions(path: Path) -> dict[str, Path]:
    """The side files that are there, by their suffixes in lower case."""
    ends = SIDE_FILES.get(path.suffix.lower(), ())
    spellings = (path.with_suffix(spelled) for end in ends for spelled in (end.upper(), end))
    return {side.suffix.lower(): side for side in spellings if side.is_file()}


class Scratch:
    """Temporary folders that go when this object does."""

    def folder(self) -> Path:
        return temporary_folder(self)


def files_of(path: Path) -> list[Path]:
    """The file and the side files that belong to it, or all the files in a folder."""
    if path.is_dir():
        return [file for file in path.rglob("*") if file.is_file() and file.suffix != ".lock"]
    return [path, *companions(path).values(), *pending_writes(path)]


def pending_writes(path: Path) -> list[Path]:
    """SQLite's logs, while they hold anything."""
    logs = (Path(f"{path}-{kind}") for kind in ("wal", "journal"))
    return [log for log in logs if log.is_file() and log.stat().st_size]


class Watch:
    """Knows when a file or folder has been written to, replaced or removed."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._states: dict[Path, object] = {}

    def add(self, path: Path) -> None:
        self._states[path] = _state(path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A change is the cause of whatever else went wrong meanwhile, and so takes its place."""
        self._check()
        try:
            yield
        except Exception as error:
            self._check()
            if not isinstance(error, OSError):
                raise
            raise CheckError(
                f"{self._origin} could not be read: {error}. Check the path, its permissions, "
                "and the free space in the temporary folder."
            ) from error
        self._check()

    def _check(self) -> None:
        if any(_state(path) != state for path, state in self._states.items()):
            raise changed(self._origin)


def _state(path: Path) -> object:
    try:
        found = {file: file.stat() for file in files_of(path)}
    except FileNotFoundError:
        return None
    return {file: (s.st_size, s.st_mtime_ns, s.st_ino) for file, s in found.items()}


def changed(origin: str) -> CheckError:
    return CheckError(
        f"{origin} changed while it was being read. Check it again once it is complete."
    )
