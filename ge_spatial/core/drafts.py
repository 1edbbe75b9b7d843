"""Files that appear whole or not at all, whoever else is reading or writing them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write what takes the file's place when the block ends. Its mode is kept."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".ge-spatial-", dir=path.parent) as folder:
        draft = Path(folder, "draft" + path.suffix.lower())
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def write_whole(path: Path, content: str | bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
