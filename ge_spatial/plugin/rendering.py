"""How a spatial expectation appears on GX's own suite and validation pages."""

from __future__ import annotations

from functools import cache
from typing import Any

from great_expectations.core import ExpectationValidationResult
from great_expectations.core.suite_parameters import get_suite_parameter_key, is_suite_parameter
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.render import (
    LegacyDiagnosticRendererType,
    LegacyRendererType,
    RenderedStringTemplateContent,
)
from great_expectations.render.renderer.renderer import renderer
from great_expectations.render.renderer_configuration import RendererValueType

from ge_spatial.plugin.results import exception_of
from ge_spatial.report.result_row import ResultRow
from ge_spatial.report.templates import Templates

_templates = cache(Templates)


class Rendered:
    """Replaces GX's renderers, which it finds by these names. It goes first among the bases."""

    __slots__ = ()

    @classmethod
    def _prescriptive_template(cls, renderer_configuration: Any) -> Any:
        given = renderer_configuration
        sentence = _sentence(given.configuration or given.result.expectation_config)
        given.add_param(name="sentence", param_type=RendererValueType.STRING, value=sentence)
        given.template_str = "$sentence"
        return given

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> Any:
        sentence = _sentence(configuration or result.expectation_config)
        template = {"template": "$sentence", "params": {"sentence": sentence}}
        return [RenderedStringTemplateContent(string_template=template)]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.STATUS_ICON)
    def _diagnostic_status_icon_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> Any:
        row = _row(result)
        hidden = ["hide-succeeded-validation-target-child"] if row.passed else []
        return RenderedStringTemplateContent(
            string_template={"template": _html("status", row).replace("\n", " ")},
            styling={"parent": {"classes": hidden}},
        )

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_STATEMENT)
    def _diagnostic_unexpected_statement_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> Any:
        return [_html("statement", _row(result))]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> Any:
        return [_html("trend", _row(result))]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.OBSERVED_VALUE)
    def _diagnostic_observed_value_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> Any:
        return _html("observed", _row(result))


def _row(result: ExpectationValidationResult) -> ResultRow:
    error = {"error": exception_of(result) or "It left no result."}
    return ResultRow.model_validate((result.meta or {}).get("ge_spatial", error))


def _html(part: str, row: ResultRow) -> str:
    """GX escapes nothing in a table's cells. Our templates escape everything."""
    return _templates().render(f"gx/{part}.html", row=row)


def _sentence(configuration: ExpectationConfiguration) -> str:
    expectation: Any = configuration.to_domain_obj()
    later = [
        f"{name} is the suite parameter {get_suite_parameter_key(value)}."
        for name, value in configuration.kwargs.items()
        if is_suite_parameter(value)
    ]
    if later:
        summary = (type(expectation).__doc__ or configuration.type).split("\n\n")[0]
        return " ".join([*summary.split(), *later])
    return str(expectation.sentence())
