"""Sending a run's findings to the layer's owner or catalogue."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from typing import Any, Literal

import requests
from great_expectations.compatibility import pydantic

from ge_spatial.actions.base import Done, SpatialAction
from ge_spatial.actions.http import calling, host_of, retrying
from ge_spatial.core.record import ActionOutcome
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.variables import VARIABLE, substitute
from ge_spatial.report.checked import Checked


class NotifyAction(SpatialAction):
    """Send the run, as the JSON that `--format json` prints, to a web address."""

    type: Literal["notify"] = "notify"
    url: str
    method: Literal["POST", "PATCH"] = "POST"
    headers: dict[str, str] = Field(default={})
    """Such as {"Authorization": "Bearer ${TOKEN}"}."""
    notify_on: Literal["all", "warn", "fail"] = "all"
    """The mildest status that is sent."""
    timeout: float = Field(default=10, gt=0, le=300)
    """Seconds to wait for each attempt."""
    retries: int = Field(default=2, ge=0, le=8)

    secret_arguments = ("url", "headers")
    of_whole_sources = False

    @pydantic.validator("method", pre=True)
    def _in_any_case(cls, value: Any) -> str:
        return str(value).upper()

    @pydantic.validator("headers")
    def _no_typed_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if re.search("auth|token|key|secret|cookie", name, re.I) and not VARIABLE.search(value):
                raise ValueError(f"{name} would be saved with the checkpoint; use a ${{VARIABLE}}")
        return headers

    def act(self, inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
        run = inspection.run
        assert run
        if run.provenance.read_only:
            return Done("Nothing is sent for a read-only run.")
        if self.notify_on != "all" and run.status not in ("fail", self.notify_on):
            return Done(f"Nothing is sent for a {run.status}.")
        url = substitute(self.url)
        host = host_of(url)
        # A receiver can tell a retry from a new run by this.
        key = hashlib.sha256(f"{run.name}/{run.run}/{run.provenance.checked_at}".encode())
        headers = {name: substitute(value).strip().encode() for name, value in self.headers.items()}
        retry = requests.adapters.Retry(**retrying(self.retries))
        with calling(host), requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            answer = session.request(
                self.method,
                url,
                json=Checked(run, list(earlier)).summary(),
                headers={"Idempotency-Key": key.hexdigest()[:32], **headers},
                timeout=self.timeout,
                allow_redirects=False,  # it would turn into a GET, and carry the headers elsewhere
                stream=True,
            )
            if answer.status_code >= 300:
                raise requests.HTTPError(response=answer)
        return Done(f"Sent to {host}.", {"status": answer.status_code})
