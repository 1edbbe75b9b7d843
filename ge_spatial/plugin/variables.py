"""`${VARIABLES}` in addresses. They are filled in at the last moment, so no secret is saved."""

from __future__ import annotations

import re
from collections.abc import Mapping

from great_expectations.data_context import AbstractDataContext
from great_expectations.data_context.data_context.context_factory import project_manager

from ge_spatial.core.errors import CheckError
from ge_spatial.core.urls import without_password
from ge_spatial.plugin.running import current

VARIABLE = re.compile(r"\$\{(\w+)\}")


def substitute(text: str, context: AbstractDataContext | None = None) -> str:
    """With the values of the environment and of the project: by default, the running one."""
    if not VARIABLE.search(text):
        return text
    project = context or current().project or project_manager.get_current_project()
    return filled(text, {**project.config_provider.get_values(), **current().variables})


def filled(text: str, values: Mapping[str, object]) -> str:
    def value(name: re.Match[str]) -> str:
        if values.get(name[1]) in (None, ""):
            raise CheckError(
                f"The variable {name[1]} is not set. Set it in the environment, or in the "
                "project's uncommitted/config_variables.yml."
            )
        return str(values[name[1]])

    return VARIABLE.sub(value, text)


def has_password(address: str) -> bool:
    """Whether a secret is typed into it, as opposed to named by a variable."""
    bare = re.sub(rf":{VARIABLE.pattern}@", "@", re.sub(rf"\w+={VARIABLE.pattern}", "", address))
    return without_password(bare) != bare
