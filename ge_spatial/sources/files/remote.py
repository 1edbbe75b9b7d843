"""Copying a delivery from a web server or an object store, to be read like any other file.

One copy is one version of the file, however often it is read, and it can be proved complete.
"""

from __future__ import annotations

import os
from email.message import Message
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pyarrow as pa
import requests
import urllib3
from pyarrow import fs

from ge_spatial.core.errors import CheckError
from ge_spatial.core.urls import without_password
from ge_spatial.sources.files.places import SIDE_FILES, changed, cut_short

_STORES = ("s3", "gs", "gcs", "abfs", "abfss")
_SECONDS = 60


def fetch(address: str, origin: str, folder: Path) -> Path:
    scheme = address.partition(":")[0].lower()
    if scheme not in ("http", "https", *_STORES):
        raise CheckError(
            f"{origin} cannot be read. An address starts with https://, http://, s3://, gs://, "
            "abfs:// or postgresql://."
        )
    try:
        return (_from_store if scheme in _STORES else _from_web)(address, origin, folder)
    except urllib3.exceptions.HTTPError:
        raise cut_short(origin, "the download stopped before the end") from None
    except (OSError, ValueError, pa.ArrowException) as error:
        # The reasons that requests gives quote the address, and so are left out.
        reason = type(error).__name__ if isinstance(error, requests.RequestException) else error
        raise CheckError(
            without_password(f"{origin} could not be fetched ({reason}).")
            + " Check the address, the network and the credentials."
        ) from None


def _from_web(address: str, origin: str, folder: Path) -> Path:
    parts = urlsplit(address)
    remote = PurePosixPath(parts.path)
    with _get(address) as response:
        if not response.ok:
            raise CheckError(
                f"{origin} could not be fetched: the server answered {response.status_code} "
                f"{response.reason}. Check the address and the credentials."
            )
        headers = Message()
        headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
        name = Path(headers.get_filename() or unquote(remote.name)).name.strip(".") or "layer"
        path = _save(response, folder / name)
    for end in SIDE_FILES.get(remote.suffix.lower(), ()):
        side = remote.with_suffix(end.upper() if remote.suffix.isupper() else end)
        with _get(parts._replace(path=str(side)).geturl()) as response:
            if response.status_code not in (403, 404):  # S3 says 403 of a file that is not there
                response.raise_for_status()
                _save(response, path.with_suffix(end))
    return path


def _get(address: str) -> requests.Response:
    headers = {"Accept-Encoding": "identity"}
    return requests.get(address, headers=headers, stream=True, timeout=_SECONDS)


def _save(response: requests.Response, path: Path) -> Path:
    """A body that came gzipped stays so, and is unpacked within the limit on archives."""
    if response.headers.get("Content-Encoding") == "gzip" and path.suffix != ".gz":
        path = path.with_name(path.name + ".gz")
    with path.open("wb") as file:
        file.writelines(response.raw.stream(1 << 20, decode_content=False))
    return path


def _from_store(address: str, origin: str, folder: Path) -> Path:
    store, key = fs.FileSystem.from_uri(_store_uri(address))
    root = PurePosixPath(key)

    def listing() -> dict[str, tuple[int, int]]:
        ends = SIDE_FILES.get(root.suffix.lower(), ())
        sides = [root.with_suffix(end.upper() if root.suffix.isupper() else end) for end in ends]
        found = store.get_file_info([str(path) for path in (root, *sides)])
        if found[0].type == fs.FileType.Directory:
            found = store.get_file_info(fs.FileSelector(str(root), recursive=True))
        return {info.path: (info.size, info.mtime_ns) for info in found if info.is_file}

    before = listing()
    for name in before:
        relative = PurePosixPath(name).relative_to(root.parent)
        if ".." not in relative.parts:
            (target := folder / relative).parent.mkdir(parents=True, exist_ok=True)
            fs.copy_files(name, str(target), source_filesystem=store)
    if listing() != before:
        raise changed(origin)
    return folder / root.name


def _store_uri(address: str) -> str:
    """Arrow reads AWS's variables for keys, but not the region, nor GDAL's names for the rest."""
    address = quote(address, safe="%/:@?&=+")
    if not address.lower().startswith("s3:"):
        return address
    get = os.environ.get
    settings = {
        "region": get("AWS_REGION") or get("AWS_DEFAULT_REGION"),
        "endpoint_override": get("AWS_ENDPOINT_URL_S3")
        or get("AWS_ENDPOINT_URL")
        or get("AWS_S3_ENDPOINT"),
        "scheme": "http" if get("AWS_HTTPS", "").upper() == "NO" else None,
    }
    base, _, query = address.partition("?")
    given = {name: value for name, value in settings.items() if value} | dict(parse_qsl(query))
    return f"{base}?{urlencode(given)}" if given else base
