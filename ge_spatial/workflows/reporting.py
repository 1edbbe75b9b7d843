"""What follows the runs of a command: Data Docs, report files and the exit status."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from great_expectations.checkpoint import CheckpointResult
from great_expectations.data_context import AbstractDataContext

from ge_spatial.core.assessment import worst
from ge_spatial.core.errors import CheckError, explained
from ge_spatial.core.record import Status
from ge_spatial.core.urls import without_password
from ge_spatial.core.wording import counted
from ge_spatial.plugin.results import inspections, status, validations
from ge_spatial.plugin.site import run_page, update_site
from ge_spatial.report.checked import Checked
from ge_spatial.report.junit import junit
from ge_spatial.report.markdown import markdown
from ge_spatial.store import Store
from ge_spatial.workflows.options import CheckOptions
from ge_spatial.workflows.projects import embedded_store


@dataclass
class Report:
    """What a check found."""

    options: CheckOptions = field(repr=False)
    deliveries: list[Checked] = field(default_factory=list)
    other_suites: list[tuple[str, Status]] = field(default_factory=list)
    """The suites of a saved checkpoint that have no spatial expectation."""
    problems: list[str] = field(default_factory=list)
    """Why Data Docs or a report file could not be written."""

    @property
    def status(self) -> Status:
        """The data's: the worst of the deliveries."""
        return worst([*(d.status for d in self.deliveries), *(s for _, s in self.other_suites)])

    @property
    def exit_status(self) -> int:
        """1 if the data failed, else 3 if an action did, else 0."""
        if not self.options.report_only and self.status in ("fail", self.options.fail_on):
            return 1
        outcomes = [outcome.ok for each in self.deliveries for outcome in each.actions]
        return 3 if self.problems or not all(outcomes) else 0


class Reporter:
    """Gathers results. On leaving, even by an error, it writes up those that it has."""

    def __init__(self, options: CheckOptions, each: Callable[[Checked], None]) -> None:
        self._options, self._each = options, each
        self._site: tuple[AbstractDataContext, Store] | None = None
        self.report = Report(options)

    def add(self, result: CheckpointResult, project: AbstractDataContext, store: Store) -> None:
        self._site = None if self._options.no_docs else (project, store)
        for validation in validations(result):
            found = inspections(validation)
            if not found:
                self.report.other_suites.append((validation.suite_name, status(validation)))
            for inspection in found:
                assert inspection.run
                page = run_page(project, inspection.run) if self._site else None
                checked = Checked(inspection.run, inspection.actions, inspection.outputs, page)
                self.report.deliveries.append(checked)
                self._each(checked)

    def __enter__(self) -> Reporter:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        options, deliveries = self._options, self.report.deliveries
        if isinstance(error, KeyboardInterrupt):
            return
        if deliveries and self._site:
            with self._writing("Data Docs"):
                update_site(*self._site, [each.run for each in deliveries])
        stopped = explained(error) if isinstance(error, Exception) else None
        told = deliveries, self.report.other_suites, stopped
        if options.junit:
            with self._writing(options.junit):
                _write(options.junit, junit(*told, options.fail_on))
        if options.markdown:
            with self._writing(options.markdown):
                _write(options.markdown, markdown(*told))
        if deliveries and isinstance(error, CheckError) and not options.read_only:
            done = counted(len(deliveries), "delivery", "deliveries")
            raise CheckError(f"{error} (The history has the {done} before this one.)") from None

    @contextmanager
    def _writing(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.report.problems.append(f"{what} could not be written. {explained(error)}")


@contextmanager
def reading_options(given: Mapping[str, Any]) -> Iterator[None]:
    """A mistake in the options must not leave the report files of an earlier run standing."""
    try:
        yield
    except CheckError:
        files = CheckOptions(junit=given.get("junit"), markdown=given.get("markdown"))
        with Reporter(files, lambda _: None):
            raise


def _write(path: str, text: str) -> None:
    """In place, since it may be a device, or a file that a CI runner holds open."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


def location_of(options: CheckOptions) -> tuple[str, ...]:
    """The options that lead a later command to the same history."""
    store = options.store and without_password(options.store)
    if store == embedded_store(options.project):
        store = None
    given = (("--project", options.project), ("--store", store))
    return tuple(word for name, value in given if value for word in (name, value))
