"""The base of every spatial expectation. A subclass gives its arguments, a sentence and a rule."""

from __future__ import annotations

import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.suite_parameters import is_suite_parameter
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.model_field_types import ConditionParser
from great_expectations.expectations.row_conditions import RowConditionType

from ge_spatial.core.assessment import assess
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError, explained
from ge_spatial.core.names import as_names
from ge_spatial.core.record import Level
from ge_spatial.core.verdict import Alert, Observation
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.needs import Needs
from ge_spatial.plugin.rendering import Rendered
from ge_spatial.plugin.results import attach, could_not_run, result_of
from ge_spatial.plugin.running import running
from ge_spatial.plugin.session import Session

Field = pydantic.Field
"""For arguments with a range, as in `max_rate: float = Field(0.1, ge=0)`. GX uses pydantic 1."""


class SpatialExpectation(Rendered, BatchExpectation):
    """Arguments left out here are taken from the suite's other expectations on the same column.

    Any argument may be a suite parameter.
    """

    column: str = "geometry"
    id_column: str | list[str] | None = None
    layer_name: str | None = Field(default=None, min_length=1)
    feed: bool | None = None
    private_fields: list[str] = Field(default=[])
    """Fields of which nothing at all is stored."""
    row_condition: RowConditionType = None
    condition_parser: ConditionParser | None = None
    always_critical: bool = False
    """Set for you by `severity="critical"`, which GX cannot tell from its own default."""

    domain_keys: ClassVar[tuple[str, ...]] = ("batch_id", "row_condition", "condition_parser")
    uses_history: ClassVar[bool] = True
    standard: ClassVar[bool] = False
    """Whether it is in the standard suite."""
    path_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that may be files, which a checkpoint file gives relative to itself."""
    guards: ClassVar[tuple[type[SpatialExpectation], ...]] = ()
    """Expectations whose refusals this one raises in a suite that lacks them, because a delivery
    that they would refuse makes its own numbers meaningless."""
    guards_history: ClassVar[bool] = False
    """Whether it is among the `guards` of every expectation that uses history."""

    @abstractmethod
    def sentence(self) -> str:
        """What is expected, in plain words."""

    @abstractmethod
    def judge(self, delivery: Delivery) -> Iterable[Observation]:
        """The rule. Its first gauge is the observed value."""

    def scan_settings(self) -> dict[str, Any]:
        """What the rule needs of the scan, as fields of `ScanSettings`."""
        return {}

    def __init__(self, **arguments: Any) -> None:
        # GX always passes a severity when it rebuilds an expectation, and `rendered_content` too.
        if "severity" in arguments and "rendered_content" not in arguments:
            arguments["always_critical"] = _is_critical(arguments["severity"])
        parameters = {
            name: arguments.pop(name)
            for name in list(arguments)
            if name in self.__fields__ and is_suite_parameter(arguments[name])
        }
        if not re.fullmatch(r"[\da-f-]{36}|None", str(arguments.get("id"))):
            raise CheckError("id is GX's own number for an expectation. Did you mean id_column?")
        given = {name: _plain(value) for name, value in arguments.items()}
        try:
            super().__init__(**given)
        except pydantic.ValidationError as error:
            if any(problem["loc"][0] not in parameters for problem in error.errors()):
                raise
            values, named, _ = pydantic.validate_model(type(self), given)  # it gives the rest
            object.__setattr__(self, "__dict__", values)
            object.__setattr__(self, "__fields_set__", named | set(parameters))
            self._init_private_attributes()
        self.__dict__.update(parameters)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "severity":
            super().__setattr__("always_critical", _is_critical(value))
        super().__setattr__(name, _plain(value))

    def thresholds(self) -> dict[str, Any]:
        """The rule's own arguments, defaults included: GX leaves those out of a saved suite."""
        own = set(self.__fields__) - set(SpatialExpectation.__fields__)
        values = json.loads(self.json(include=own))
        return {**values, "severity": self._level()} if self._level() else dict(values)

    def get_validation_dependencies(
        self, execution_engine: Any = None, runtime_configuration: dict[str, Any] | None = None
    ) -> Any:
        Session.of(runtime_configuration).expect(self._needs())
        return super().get_validation_dependencies(execution_engine, runtime_configuration)

    def metrics_validate(
        self,
        metrics: dict[Any, Any],
        runtime_configuration: dict[str, Any] | None = None,
        execution_engine: Any = None,
        **others: Any,
    ) -> ExpectationValidationResult:
        shared = runtime_configuration or {}
        session, needs = Session.of(shared), self._needs()
        session.expect(needs)
        try:
            inspection = session.inspection(needs, execution_engine)
            with running(project=inspection.batch.context):
                observations = list(self._observe(inspection))
            assessment = assess(
                inspection.delivery,
                observations,
                expectation=self.expectation_type,
                sentence=self.sentence(),
                thresholds=self.thresholds(),
                level=self._level(),
                uses_history=self.uses_history,
            )
        except (CheckError, MemoryError) as error:
            return self._build_evr(could_not_run(explained(error)))
        inspection.assessments.append(assessment)
        result = super().metrics_validate(
            metrics, shared | {"ge_spatial_result": result_of(assessment)}, execution_engine
        )
        attach(result, inspection, assessment)
        return result

    def _validate(
        self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None
    ) -> Any:
        """Hands the result back to GX, which trims it to the result format."""
        return runtime_configuration["ge_spatial_result"]

    def _observe(self, inspection: Inspection) -> Iterator[Observation]:
        yield from self.judge(inspection.delivery)
        general = [kind for kind in SpatialExpectation.__subclasses__() if kind.guards_history]
        for guard in (*self.guards, *(general if self.uses_history else ())):
            if guard.expectation_type not in inspection.expectations:
                for seen in guard().judge(inspection.delivery):
                    if isinstance(seen, Alert) and seen.code.level == "fail" and seen.code.refuses:
                        yield seen

    def _needs(self) -> Needs:
        ids = as_names(self.id_column)
        settings = self.scan_settings()
        retirements, budget = settings.pop("retirements", None), settings.pop("budget", None)
        return Needs(
            expectation=self.expectation_type,
            column=self.column,
            domain=self._get_domain_kwargs(),
            layer_name=self.layer_name,
            feed=self.feed,
            uses_history=self.uses_history,
            settings={"id_columns": tuple(ids), "private": tuple(self.private_fields), **settings},
            retirements=retirements,
            budget=budget,
        )

    def _level(self) -> Level | None:
        if not _is_critical(self.severity):
            return "warn"
        return "fail" if self.always_critical else None


def _is_critical(severity: object) -> bool:
    return getattr(severity, "value", severity) == FailureSeverity.CRITICAL.value


def _plain(value: Any) -> Any:
    """A suite is saved as JSON, so paths become text, and arrays and sets become lists."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (set, frozenset, tuple, range)):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value
