"""What the user says about one run, as opposed to the suite."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone

from pydantic import BaseModel, ConfigDict, Field, field_validator

MOST_DAYS_AHEAD = 90
"""Some layers are published ahead of the day that they come into force."""


class RunOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    feed: bool | None = None
    """Whether each delivery is a new slice, not a full version. Default: as in the last run."""
    delivery: str | None = Field(default=None, min_length=1)
    """The delivery's id. A run with an id already on record is a rerun of that delivery."""
    published_at: datetime | None = None
    """The publisher's time. One with no zone is taken as UTC."""
    contract_version: str | None = None
    """Such as "2.1". A new first number restarts the baselines."""
    read_only: bool = False
    report_only: bool = False
    new_history: bool = False
    sample: float | None = Field(default=None, gt=0, le=1)
    store: str | None = Field(default=None, repr=False)
    """The metric store's URL, in place of the project's own."""
    by: str | None = None
    """Who answers for a changed threshold. Default: the CI actor, or the login name."""

    @field_validator("published_at", mode="before")
    @classmethod
    def _written_as_a_date(cls, value: object) -> object:
        # pydantic would read 20240131 as seconds since 1970.
        if isinstance(value, (str, int, float)) and not re.match(r"\d{4}-\d\d-\d\d", str(value)):
            raise ValueError("write the time as 2024-01-31 or 2024-01-31T06:00:00+01:00")
        return value

    @field_validator("published_at")
    @classmethod
    def _zoned(cls, value: datetime | None) -> datetime | None:
        value = value and (value if value.tzinfo else value.replace(tzinfo=timezone.utc))
        if value and value > datetime.now(timezone.utc) + timedelta(days=MOST_DAYS_AHEAD):
            raise ValueError(
                f"{value:%Y-%m-%d} is over {MOST_DAYS_AHEAD} days ahead, and would make a backfill "
                "of every delivery until then. Check the year"
            )
        return value

    @field_validator("delivery", mode="before")
    @classmethod
    def _dated(cls, value: object) -> object:
        return value.isoformat() if isinstance(value, date) else value

    @field_validator("contract_version")
    @classmethod
    def _numbered(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"[vV]?\d+([.+-].+)?", value):
            raise ValueError("write the version as MAJOR.MINOR, such as 2.1")
        return value

    @property
    def sampled(self) -> bool:
        return (self.sample or 1) < 1

    @property
    def contract_major(self) -> int | None:
        number = re.search(r"\d+", self.contract_version or "")
        return int(number[0]) if number else None
