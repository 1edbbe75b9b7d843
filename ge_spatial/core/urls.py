"""Addresses of databases and files, made fit to use and safe to show."""

from __future__ import annotations

import re

HIDDEN = "***"

# People paste passwords without percent-encoding them, so one runs to the last "@" of the
# address, whatever lies between. A port that is followed by a path is not a password, except in
# a database's address, where no path holds an "@".
_USER_PASSWORD = re.compile(
    r"""(
          \bpostgres[\w+]*://[^\s:/]*:(?!\d+/[\w-]*\?)
        | ://[^\s:/]*:(?!\d+/)
    ) (?:(?!://)\S)* (?=@)""",
    re.VERBOSE | re.IGNORECASE,
)
_WITH_SPACES = re.compile(
    r"(\bpostgres[\w+]*://[^\s:/]*:(?!\d+/))(?:(?!://).)*(?=@)", re.IGNORECASE
)
_SECRET_PARAMETER = re.compile(
    r"""(
        (?: [?&;][\w-]*(?:password|passwd|pwd|secret|token|signature|credential|key|sig)
          | \bpassword
        )=
    ) (?:'[^']*'|[^\s&]*)""",
    re.VERBOSE | re.IGNORECASE,
)
_LOGIN = re.compile(r"^(postgres[\w+]*://[^:/]*:)((?:(?![?&]\w+=).)*)(?=@)", re.IGNORECASE)
_POSTGRES = re.compile(r"^postgres(?:ql)?://", re.IGNORECASE)


def without_password(text: str) -> str:
    """`text`, with the passwords, tokens and signatures of any addresses in it hidden.

    >>> without_password("postgresql://ann:p@ss@db/gis?sslpassword=x")
    'postgresql://ann:***@db/gis?sslpassword=***'
    """
    for secret in (_USER_PASSWORD, _WITH_SPACES, _SECRET_PARAMETER):
        text = secret.sub(rf"\1{HIDDEN}", text)
    return text


def normalise_database_url(url: str) -> str:
    """The SQLAlchemy URL for `url`. PostgreSQL is reached with psycopg 3 unless a driver is named.

    An "@" in the password is encoded, or the rest of it would be taken, and shown, as the host.

    >>> normalise_database_url("postgres://ann:p@ss@db/gis")
    'postgresql+psycopg://ann:p%40ss@db/gis'
    """
    url = _LOGIN.sub(lambda found: found[1] + found[2].replace("@", "%40"), url.strip())
    return _POSTGRES.sub("postgresql+psycopg://", url)


def file_name(origin: str) -> str:
    """The last part of a path or an address, as any system writes it."""
    return re.split(r"[/\\]", origin.rstrip("/\\"))[-1]
