"""Where a delivery's files lie, and whether they stay as they are while they are read."""

from __future__ import annotations

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ge_spatial.core.errors import CheckError

_ADDRESS = re.compile(r"[a-z][\w+]+://", re.IGNORECASE)


class NoSuchLayer(CheckError):
    """A layer was named in a format that only ever holds one."""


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
    """The files that share the stem of `path`, by their suffixes in lower case."""
    alike = (other for other in path.parent.iterdir() if other.stem.lower() == path.stem.lower())
    ordered = sorted(alike, key=lambda other: other.stem == path.stem)
    return {other.suffix.lower(): other for other in ordered if other.is_file()}


class Scratch:
    """Temporary folders that go when this object does."""

    def folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="ge-spatial-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder


def fingerprint(paths: Iterable[Path]) -> list[tuple[Path, int, int, int]]:
    """Differs once any of the files is written to, replaced or removed."""
    states = ((path, path.stat()) for path in paths if path.is_file())
    return sorted((path, s.st_size, s.st_mtime_ns, s.st_ino) for path, s in states if s.st_size)


def changed(origin: str) -> CheckError:
    return CheckError(
        f"{origin} changed while it was being read. Check it again once it is complete."
    )
