"""Stand-ins for parts of GX's site builder, which link its pages to ours and keep it quick."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import wrapt
from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.data_context import AbstractDataContext
from great_expectations.render import RenderedStringTemplateContent
from great_expectations.render.renderer.site_builder import _resolve_asset_name

from ge_spatial.core.drafts import write_whole
from ge_spatial.plugin.results import status
from ge_spatial.report.result_row import ResultRow
from ge_spatial.report.templates import Templates


class LinkedIndex:
    """Wraps the renderer of GX's index page."""

    def __init__(self, renderer: Any, templates: Templates) -> None:
        self._renderer, self._templates = renderer, templates

    def render(self, links: dict[str, Any]) -> Any:
        suites = {each["expectation_suite_name"] for each in links.get("expectations_links", [])}
        for result in links.get("validations_links", []):
            if result["expectation_suite_name"] not in suites:  # the command line saves none
                result["expectation_suite_filepath"] = result["filepath"]
        page = self._renderer.render(links)
        page.sections[0].content_blocks.insert(1, _block(self._templates.render("gx/index.html")))
        return page


class LinkedValidation:
    """Wraps the renderer of GX's validation pages, whose heading calls a mere warning a failure."""

    def __init__(self, renderer: Any, templates: Templates, context: AbstractDataContext) -> None:
        self._renderer, self._templates = renderer, templates
        self._suites = {".".join(key.to_tuple()) for key in context.expectations_store.list_keys()}

    def render(self, validation: ExpectationSuiteValidationResult) -> Any:
        page = self._renderer.render(validation)
        if validation.suite_name not in self._suites:  # so it has no page to link to
            with suppress(AttributeError, KeyError):  # a user's renderer has its own heading
                heading = page.sections[0].content_blocks[0].subheader.string_template
                del heading["styling"]["params"]["expectation_suite_name"]
        ours = filter(None, ((each.meta or {}).get("ge_spatial") for each in validation.results))
        if rows := [ResultRow.model_validate(each) for each in ours]:
            html = self._templates.render("gx/result.html", rows=rows, status=status(validation))
            page.sections[0].content_blocks.insert(0, _block(html))
        return page


class RememberedResults(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The context as GX's index builder sees it.

    That loads every result ever stored, each time, for the little that the index shows of them.
    This keeps that little in a file.
    """

    def __init__(self, context: AbstractDataContext, file: Path, fresh: Sequence[Any] | None):
        """`fresh` names the results to load again. None is all of them."""
        super().__init__(context)
        self._self_file, self._self_old, self._self_new = file, {}, {}  # type: ignore[var-annotated]
        if fresh is not None:
            with suppress(FileNotFoundError, ValueError):
                self._self_old = json.loads(file.read_bytes())
            for identifier in fresh:
                self._self_old.pop("/".join(identifier.to_tuple()), None)

    def get_validation_result(
        self, expectation_suite_name: str, run_id: Any, batch_identifier: str, **others: Any
    ) -> ExpectationSuiteValidationResult:
        key = "/".join([*expectation_suite_name.split("."), *run_id.to_tuple(), batch_identifier])
        if key not in self._self_old:
            load = self.__wrapped__.get_validation_result
            whole = load(expectation_suite_name, run_id, batch_identifier, **others)
            meta = {name: whole.meta.get(name, {}) for name in ("batch_kwargs", "batch_spec")}
            meta["active_batch_definition"] = {"data_asset_name": _resolve_asset_name(whole)}
            self._self_old[key] = {"success": whole.success, "meta": meta}
        brief = self._self_new[key] = self._self_old[key]
        return ExpectationSuiteValidationResult(
            results=[], suite_name=expectation_suite_name, **brief
        )

    def save(self) -> None:
        write_whole(self._self_file, json.dumps(self._self_new))


def _block(html: str) -> RenderedStringTemplateContent:
    """GX would take a dollar sign for a placeholder, and a line's end for a break."""
    template = {"template": html.replace("$", "&#36;").replace("\n", " "), "tag": "div"}
    return RenderedStringTemplateContent(template, styling={"classes": ["col-12", "p-0"]})
