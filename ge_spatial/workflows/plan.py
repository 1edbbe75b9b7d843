"""From the options of a check to the expectations and actions of its checkpoint."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from great_expectations.checkpoint import ValidationAction
from great_expectations.checkpoint.actions import _VALIDATION_ACTION_REGISTRY
from great_expectations.data_context import AbstractDataContext

from ge_spatial.actions.quarantine import QuarantineAction
from ge_spatial.core.errors import CheckError, suggestion, validated
from ge_spatial.core.names import as_names
from ge_spatial.plugin.needs import agreed
from ge_spatial.plugin.variables import VARIABLE
from ge_spatial.sources.columns import DEFAULT_COLUMN
from ge_spatial.workflows import suites
from ge_spatial.workflows.options import CheckOptions
from ge_spatial.workflows.suites import Draft


@dataclass
class Plan:
    suite: str
    drafts: list[Draft]
    column: str | None
    ids: list[str]
    name: str | None
    """The layer's name, where the user or the suite gives one."""
    actions: list[ValidationAction] = field(default_factory=list)
    secrets: dict[str, object] = field(default_factory=dict, repr=False)
    """The values of the variables that stand for secrets in `actions`."""


def plan(options: CheckOptions, project: AbstractDataContext | None) -> Plan:
    """Every mistake that can be seen without reading the data is raised here."""
    suite, drafts = suites.load(options.suite, project)
    drafts = suites.amended(suites.amended(drafts, options.expectations), _implied(options))
    entries = [*_implied_actions(options), *options.actions]
    if any(action_kind(entry) is QuarantineAction for entry in entries):
        drafts = suites.amended(drafts, [{"type": "expect_quarantine_to_be_within_budget"}])
    ours = [draft.arguments for draft in drafts if draft.spatial]
    if not ours:
        raise CheckError(
            f"The suite {suite} has no spatial expectation. Add one, or use `suite: standard`."
        )

    def taken(argument: str, given: Any, default: Any = None) -> Any:
        """One value for the whole suite. The options come first."""
        values = [_hashable(each.pop(argument, None)) for each in ours]
        return given or agreed(argument, (value for value in values if value != default))

    result = Plan(
        suite,
        drafts,
        column=taken("column", options.column, DEFAULT_COLUMN),
        ids=as_names(taken("id_column", options.id)),
        name=taken("layer_name", options.name),
    )
    for arguments in ours:
        arguments |= {"id_column": result.ids} if result.ids else {}
    if options.private:
        ours[0]["private_fields"] = [*ours[0].get("private_fields", ()), *options.private]
    suites.built(suite, drafts)
    actions = [_action(entry, result.secrets) for entry in entries]
    result.actions = sorted(actions, key=lambda action: getattr(action, "order", 100))
    return result


def action_kind(entry: dict[str, Any]) -> type[ValidationAction]:
    known, name = (
        _VALIDATION_ACTION_REGISTRY._registered_actions,
        str(entry.get("type", "")).lower(),
    )
    if name not in known:
        problem = f"There is no action {name!r}" if name else "Each action needs a type"
        raise CheckError(f"{problem}. {suggestion(name, known)}")
    return known[name]


def _hashable(value: Any) -> Any:
    if isinstance(value, list):
        return value[0] if len(value) == 1 else tuple(value)
    return value


def _implied(options: CheckOptions) -> list[dict[str, Any]]:
    """The options that are arguments of one expectation."""
    entries = [
        ("expect_drop_rate_residue_to_be_low", "retirements", options.retirements),
        ("expect_crs_to_be_right", "crs", options.crs),
        ("expect_change_rate_to_be_usual", "ignored", options.ignore or None),
    ]
    return [{"type": kind, name: value} for kind, name, value in entries if value is not None]


def _implied_actions(options: CheckOptions) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    if options.clean or options.quarantine:
        split = options.model_dump(include={"clean", "quarantine", "policy"}, exclude_none=True)
        entries.append({"type": "quarantine", **split})
    if options.merge_into:
        entries.append({"type": "merge", "into": options.merge_into, "table": options.merge_table})
    if options.findings:
        entries.append({"type": "findings", "path": options.findings})
    return entries


def _action(entry: dict[str, Any], secrets: dict[str, object]) -> ValidationAction:
    kind = action_kind(entry)
    arguments = {name.lower().replace("-", "_"): value for name, value in entry.items()}
    name = str(arguments.pop("type")).lower()
    for argument in {*getattr(kind, "secret_arguments", ())} & {*arguments}:
        arguments[argument] = _as_variable(arguments[argument], secrets)
    return validated(kind, {"name": name, **arguments}, f"The action {name}")


def _as_variable(value: Any, secrets: dict[str, object]) -> Any:
    """An action refuses a typed secret, since it cannot know that it will never be saved."""
    if isinstance(value, dict):
        return {key: _as_variable(each, secrets) for key, each in value.items()}
    if not isinstance(value, str) or not value or VARIABLE.search(value):
        return value
    variable = f"GE_SPATIAL_SECRET_{len(secrets) + 1}"
    secrets[variable] = value
    return f"${{{variable}}}"
