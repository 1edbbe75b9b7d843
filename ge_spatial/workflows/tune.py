"""Proposing thresholds from history, and writing them where the next check will find them."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from great_expectations.data_context.types.resource_identifiers import ExpectationSuiteIdentifier
from ruamel.yaml import YAML

from ge_spatial.core.audit import ThresholdChange
from ge_spatial.core.drafts import write_whole
from ge_spatial.core.errors import CheckError
from ge_spatial.core.history import ENOUGH
from ge_spatial.core.record import Run
from ge_spatial.core.tuning import Proposal, propose
from ge_spatial.plugin import environment
from ge_spatial.workflows import suites
from ge_spatial.workflows.checkpoint_file import parse
from ge_spatial.workflows.history import refresh_pages
from ge_spatial.workflows.init import init
from ge_spatial.workflows.projects import Project, exists, open_project, store_of


def tune(
    project: Project,
    name: str,
    *,
    write: str | Path | None = None,
    only: Sequence[str] = (),
    by: str | None = None,
    store: str | None = None,
) -> list[Proposal]:
    """Propose thresholds that lie beyond the layer's worst clean run.

    `write` is a checkpoint file (created if missing), a suite's JSON file, or the name of a suite
    in the project. `only` names the settings to keep to, such as "max_rate".
    """
    opened = store_of(name, project, store)
    ledger = opened.ledger(name)
    (latest,) = opened.runs(name, [ledger.entries[-1].run])
    proposals = list(propose(ledger, latest.checks))
    if not proposals:
        clean = sum(entry.clean for entry in ledger.accepted)
        raise CheckError(
            f"Tuning needs {ENOUGH} clean deliveries, and {name} has {clean}. Check more of them "
            "first; old ones can be replayed with `check --report-only`."
        )
    if unknown := set(only) - {proposal.setting for proposal in proposals}:
        settings = ", ".join(dict.fromkeys(proposal.setting for proposal in proposals))
        raise CheckError(f"Nothing is proposed for {min(unknown)}. The settings are: {settings}.")
    proposals = [proposal for proposal in proposals if not only or proposal.setting in only]
    if write is not None:
        changed = [proposal for proposal in proposals if proposal.proposed != proposal.current]
        _write(str(write), changed, latest, project)
        for proposal in changed:
            opened.append(name, None, _audited(proposal, by))
        refresh_pages(project, opened, name, ledger.entries[-1].run)
    return proposals


def _audited(proposal: Proposal, by: str | None) -> ThresholdChange:
    return ThresholdChange(
        run=None,
        expectation=proposal.expectation,
        setting=proposal.setting,
        old=proposal.current,
        new=proposal.proposed,
        loosened=proposal.loosens,
        by=by or environment.user(),
        at=datetime.now(timezone.utc),
    )


def _write(target: str, proposals: Sequence[Proposal], latest: Run, project: Project) -> None:
    path = Path(target)
    if path.suffix.lower() in (".yml", ".yaml"):
        if not path.exists():
            ids, suite = latest.profile.id_columns, latest.provenance.suite
            init(latest.provenance.source, path, name=latest.name, id=ids, suite=suite, look=False)
        _write_checkpoint(path, proposals)
    elif path.suffix.lower() == ".json":
        suites.load(target, None)
        suite = json.loads(path.read_bytes())
        _set(suite["expectations"], proposals, add=False)
        write_whole(path, json.dumps(suite, indent=2, ensure_ascii=False) + "\n")
    else:
        _write_saved_suite(target, proposals, project)


def _write_checkpoint(path: Path, proposals: Sequence[Proposal]) -> None:
    """Its comments and its layout are kept."""
    parse(path)
    yaml, text = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(path.read_bytes())
    key = next((key for key in document if str(key).lower() == "expectations"), "expectations")
    document[key] = document.get(key) or []
    _set(document[key], proposals, add=True)
    yaml.dump(document, text)
    write_whole(path, text.getvalue())


def _write_saved_suite(name: str, proposals: Sequence[Proposal], project: Project) -> None:
    context = open_project(project) if exists(project) else None
    key = ExpectationSuiteIdentifier(name).to_tuple()
    if context is None or not context.expectations_store.store_backend.has_key(key):
        raise CheckError(
            f"The project has no suite {name!r}. Give the name of one, or a checkpoint file that "
            "ends in .yml."
        )
    # As it is stored: loading it as a suite would drop the expectations of other plugins.
    backend = context.expectations_store.store_backend
    suite = json.loads(backend.get(key))
    _set(suite["expectations"], proposals, add=False)
    backend.set(key, json.dumps(suite, indent=2, sort_keys=True))


def _set(entries: list[dict[str, Any]], proposals: Sequence[Proposal], *, add: bool) -> None:
    for proposal in proposals:
        own = [e for e in entries if suites.type_of(e) == proposal.expectation]
        if not own and not add:
            raise CheckError(
                f"That suite has no {proposal.expectation}, so it is not the one that checks this "
                "layer. Nothing was written."
            )
        if not own:
            own = [{"type": proposal.expectation}]
            entries.append(own[0])
        arguments = own[0].get("kwargs", own[0]) if add else own[0].setdefault("kwargs", {})
        arguments[proposal.setting] = proposal.proposed
