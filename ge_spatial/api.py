"""The names that `ge_spatial` offers."""

from ge_spatial.actions import ACTIONS
from ge_spatial.core.errors import CheckError
from ge_spatial.expectations import EXPECTATIONS
from ge_spatial.plugin.datasource import add_layer
from ge_spatial.plugin.project import install
from ge_spatial.plugin.results import outputs, runs, status
from ge_spatial.plugin.running import run_options
from ge_spatial.workflows.check import check
from ge_spatial.workflows.diff import diff
from ge_spatial.workflows.history import accept, audit, evidence, history
from ge_spatial.workflows.init import init
from ge_spatial.workflows.prune import prune, prune_quarantine
from ge_spatial.workflows.run import run
from ge_spatial.workflows.suites import standard_suite, starter_suite
from ge_spatial.workflows.tune import tune

__all__ = [
    "CheckError",
    "accept",
    "add_layer",
    "audit",
    "check",
    "diff",
    "evidence",
    "history",
    "init",
    "install",
    "outputs",
    "prune",
    "prune_quarantine",
    "run",
    "run_options",
    "runs",
    "standard_suite",
    "starter_suite",
    "status",
    "tune",
]

globals().update(EXPECTATIONS | ACTIONS)
__all__ += [*EXPECTATIONS, *ACTIONS]
