"""Reporting a run to an OpenLineage backend, such as Marquez."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal
from uuid import UUID

from ge_spatial.actions.base import Done, SpatialAction
from ge_spatial.actions.http import calling, host_of, retrying
from ge_spatial.core.errors import CheckError
from ge_spatial.core.record import ActionOutcome
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.variables import substitute


class OpenLineageAction(SpatialAction):
    """Emit the run's assertions, metrics and completeness as facets of the layer's dataset."""

    type: Literal["openlineage"] = "openlineage"
    url: str | None = None
    """Default: the client's own configuration, such as OPENLINEAGE_URL or openlineage.yml."""
    api_key: str | None = Field(default=None, regex=r"^\$\{\w+\}$")
    namespace: str = "ge-spatial"
    job: str | None = None
    """Default: "check" and the layer's name."""
    run_id: str | None = None
    """The producing job's run, to attach the facets to. Give its `namespace` and `job` too."""
    parent: str | None = None
    """Or "namespace/job/run id" of the run that ours is a child of."""
    dataset_namespace: str | None = None
    dataset: str | None = None
    """Default: the source, by OpenLineage's naming conventions."""
    timeout: float = Field(default=10, gt=0, le=300)
    retries: int = Field(default=2, ge=0, le=8)

    secret_arguments = ("url", "api_key")

    def act(self, inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
        run = inspection.run
        assert run
        if run.provenance.read_only:
            return Done("Nothing is sent for a read-only run.")
        client, service = self._client()

        from ge_spatial.report.lineage import Target, events

        named = self.dict(include=set(Target._fields) - {"parent"})
        target = Target(parent=self._parent(), **{k: v and substitute(v) for k, v in named.items()})
        if target.run_id and not (target.job and _is_uuid(target.run_id)):
            raise CheckError("To attach to a run, give its run_id as a UUID, and its job.")
        sent = events(run, target)
        with calling(service):
            for event in sent:
                client.emit(event)
            if not client.close(self.timeout):
                raise CheckError(f"{service} did not take the events in time. Run again.")
        if client.transport.kind == "async_http" and client.transport.get_stats()["failed"]:
            raise CheckError(f"{service} refused the events. Check its address and the key.")
        if client.transport.kind == "noop":
            return Done("Nothing was sent, because OpenLineage is disabled.")
        return Done(f"Sent to {service}.", {"run_id": sent[-1].run.runId})

    def _client(self) -> tuple[Any, str]:
        try:
            from openlineage.client import OpenLineageClient
            from openlineage.client.transport.http import HttpConfig, HttpTransport
        except ImportError:
            raise CheckError("Install ge-spatial with the openlineage extra.") from None
        if self.url is None:
            client = OpenLineageClient()
            if client.transport.kind == "console" and not client.config.transport:
                raise CheckError("No backend is configured. Give a url, or set OPENLINEAGE_URL.")
            return client, "OpenLineage"
        url = substitute(self.url)
        transport = {
            "url": url.rstrip("/").removesuffix("/api/v1/lineage") + "/",
            "timeout": self.timeout,
            "retry": retrying(self.retries),
        }
        if self.api_key:
            transport["auth"] = {"type": "api_key", "apiKey": substitute(self.api_key)}
        service = host_of(url)
        # As `config`, this would be merged with openlineage.yml, and send that backend's key here.
        own = HttpTransport(HttpConfig.from_dict(transport))
        own.session.max_redirects = 0  # a page to log in on would answer 200
        return OpenLineageClient(transport=own), service

    def _parent(self) -> tuple[str, str, str] | None:
        if self.parent is None:
            return None
        parts = substitute(self.parent).rsplit("/", 2)
        if len(parts) != 3 or not _is_uuid(parts[2]):
            raise CheckError('Give the parent as "namespace/job/run id", where the id is a UUID.')
        return parts[0], parts[1], parts[2]


def _is_uuid(text: str) -> bool:
    try:
        return str(UUID(text)) == text.lower()
    except ValueError:
        return False
