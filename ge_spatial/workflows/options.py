"""The options of a check: the same on the command line, in a checkpoint file and in Python."""

from __future__ import annotations

import os
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from ge_spatial.core.options import RunOptions

PATHS = ("source", "project", "retirements", "junit", "markdown", "findings", "clean", "quarantine")
"""The options that may be files."""


class CheckOptions(RunOptions):
    source: list[str] = Field(default=[], repr=False)
    layer: str | None = None
    column: str | None = None
    name: str | None = Field(default=None, min_length=1, max_length=200)
    id: list[str] = []
    project: str | None = None
    retirements: str | list[Any] | None = None
    crs: str | None = None
    ignore: list[str] = []
    private: list[str] = []
    suite: str = "standard"
    expectations: list[dict[str, Any]] = []
    actions: list[dict[str, Any]] = Field(default=[], repr=False)
    fail_on: Literal["warn", "fail"] = "fail"
    format: Literal["text", "json"] = "text"
    no_docs: bool = False
    junit: str | None = None
    markdown: str | None = None
    findings: str | None = None
    clean: str | None = Field(default=None, repr=False)
    quarantine: str | None = Field(default=None, repr=False)
    policy: Literal["reject", "repair"] | None = None
    merge_into: str | None = Field(default=None, repr=False)
    merge_table: str | None = None

    @field_validator("source", "id", "ignore", "private", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [_text(each) for each in (value if isinstance(value, (list, tuple)) else [value])]

    @field_validator(*PATHS[1:], "suite", mode="before")
    @classmethod
    def _paths_as_text(cls, value: Any) -> Any:
        return _text(value)

    @field_validator("fail_on", "format", "policy", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _printable(cls, value: str | None) -> str | None:
        if value is not None and not (value.strip() and value.isprintable()):
            raise ValueError("give one line of visible text")
        return value and value.strip()

    @model_validator(mode="after")
    def _consistent(self) -> CheckOptions:
        if len(self.source) > 1 and not self.name:
            raise ValueError(
                "several sources are successive deliveries of one layer, so name it with --name"
            )
        if len(self.source) > 1 and (self.delivery or self.published_at):
            raise ValueError(
                "--delivery and --published-at describe one delivery, so check one source at a time"
            )
        if bool(self.merge_into) != bool(self.merge_table):
            raise ValueError("a merge needs both --merge-into URL and --merge-table NAME")
        if self.policy and not (self.clean or self.quarantine):
            raise ValueError("--policy applies to the quarantine, so give --clean or --quarantine")
        return self

    def for_runs(self, **changes: Any) -> RunOptions:
        return RunOptions(**self.model_dump(include=set(RunOptions.model_fields)) | changes)


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
