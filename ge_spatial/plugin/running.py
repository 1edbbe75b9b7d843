"""Options for the runs inside a `with` block, since GX's `run` has no place for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import wrapt
from great_expectations import Checkpoint
from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.data_context import AbstractDataContext

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import validated
from ge_spatial.core.options import RunOptions
from ge_spatial.core.scan import Progress


@dataclass(frozen=True)
class Running:
    options: RunOptions = field(default_factory=RunOptions)
    progress: Progress = lambda _: nullcontext()
    strict: bool = False
    """Whether an expectation that could not run, stock ones too, stops the checkpoint."""
    variables: Mapping[str, object] = field(default_factory=dict, repr=False)
    """Values for `${VARIABLES}`, beside the project's own."""
    location: tuple[str, ...] | None = None
    """The options that lead a later command to the same history."""
    preparations: tuple[Callable[[Delivery], Delivery], ...] = ()
    """What the checkpoint's actions do before a delivery is judged."""
    leaving: ExitStack | None = None
    """What to do when the running checkpoint ends."""
    validations: list[ExpectationSuiteValidationResult] = field(default_factory=list)
    """The running checkpoint's results so far."""
    project: AbstractDataContext | None = None
    """The one that the data belongs to, which need not be GX's current one."""


_running: ContextVar[Running | None] = ContextVar("ge_spatial", default=None)


def current() -> Running:
    return _running.get() or Running()


@contextmanager
def running(**changes: Any) -> Iterator[None]:
    token = _running.set(replace(current(), **changes))
    try:
        yield
    finally:
        _running.reset(token)


@wrapt.patch_function_wrapper(Checkpoint, "run")
def _announce_actions(run: Any, checkpoint: Any, args: Any, kwargs: Any) -> Any:
    """GX tells an expectation nothing of the actions, and whether rows are set aside matters."""
    actions = (action for action in checkpoint.actions if hasattr(action, "prepare_delivery"))
    preparations = tuple(action.prepare_delivery for action in actions)
    own = {"preparations": preparations, "project": checkpoint._resolve_context().context}
    with ExitStack() as leaving, running(leaving=leaving, validations=[], **own):
        return run(*args, **kwargs)


def run_options(**options: Any) -> AbstractContextManager[None]:
    """Describe the runs made inside the block.

        with gs.run_options(delivery="2027-W01", published_at="2027-01-04"):
            result = checkpoint.run()

    Takes `feed`, `delivery`, `published_at`, `contract_version`, `read_only`, `report_only`,
    `new_history`, `sample`, `store` and `by`.
    """
    return running(options=validated(RunOptions, current().options.model_dump() | options))
