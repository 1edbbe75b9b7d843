"""The Jinja environment. A user's folder of templates is searched before ours."""

from __future__ import annotations

import traceback
from pathlib import Path
from typing import Any

import jinja2

from ge_spatial.core import wording
from ge_spatial.core.bundled import bundled
from ge_spatial.core.errors import CheckError
from ge_spatial.report import formats, paths

_FILTERS = (
    formats.command,
    formats.exact,
    formats.plain,
    formats.points,
    formats.against,
    formats.amount,
    formats.day,
    formats.instant,
    formats.number,
    formats.words,
    wording.counted,
    wording.listed,
    wording.percent,
)


class Templates:
    def __init__(self, overrides: Path | None = None) -> None:
        ours = bundled("data_docs_templates")
        self._folders = [overrides, ours] if overrides else [ours]
        loaders = [
            jinja2.FileSystemLoader(self._folders),
            jinja2.PrefixLoader({"default": jinja2.FileSystemLoader(ours)}),
        ]
        self._jinja = jinja2.Environment(
            loader=jinja2.ChoiceLoader(loaders),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._jinja.filters |= {function.__name__: function for function in _FILTERS}
        self._jinja.globals |= {"paths": paths, "STATUS_WORDS": formats.STATUS_WORDS}
        self._jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}

    def render(self, template: str, **values: Any) -> str:
        try:
            return self._jinja.get_template(template).render(values)
        except jinja2.TemplateError as error:
            frames = traceback.extract_tb(error.__traceback__)  # Jinja puts templates among them
            places = [
                f"{f.filename}, line {f.lineno}" for f in frames if f.filename.endswith(".html")
            ]
            raise CheckError(
                f"The page template {(places or [template])[-1]} cannot be used: {error.message}. "
                "Correct it, or remove it to have the default."
            ) from error

    def files(self) -> dict[str, Path]:
        """Every template and static file in force, by its relative path."""
        return {
            file.relative_to(folder).as_posix(): file
            for folder in reversed(self._folders)
            for file in sorted(folder.rglob("*"))
            if file.is_file()
        }
