"""What the actions that call a service share. An address may itself be a secret."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import requests

from ge_spatial.core.errors import CheckError


def retrying(retries: int) -> dict[str, Any]:
    """Arguments of urllib3's Retry. The server's own Retry-After could make us wait for hours."""
    return {
        "total": retries,
        "backoff_factor": 0.5,
        "status_forcelist": [429, 500, 502, 503, 504],
        "allowed_methods": None,
        "respect_retry_after_header": False,
        "raise_on_status": False,
    }


def host_of(url: str) -> str:
    """All of an address that may be shown."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    raise CheckError(
        "The url is no web address. Begin it with https:// or http://, and percent-encode any "
        "password in it."
    )


@contextmanager
def calling(service: str) -> Iterator[None]:
    """The library's own messages quote the whole address, and sometimes a header."""
    try:
        yield
    except requests.RequestException as error:
        raise CheckError(
            f"{service} {_cause(error)}. The run is recorded; check the address and the service, "
            "then run again to send it."
        ) from None


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"answered with status {error.response.status_code}"
    if isinstance(error, requests.exceptions.InvalidHeader):
        return "was not called, because a header holds a line break or a leading space"
    if isinstance(error, requests.exceptions.SSLError):
        return "has a certificate that could not be verified"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "did not answer in time"
    return "could not be reached"
