"""GX's index page, with a link to ours."""

from __future__ import annotations

from typing import Any

from great_expectations.render import RenderedStringTemplateContent

from ge_spatial.report.templates import Templates


class LinkedIndex:
    """Wraps whichever index builder and renderer the site has."""

    def __init__(self, builder: Any, templates: Templates) -> None:
        self._builder, self._renderer = builder, builder.renderer_class
        self._banner = templates.render("gx/banner.html").replace("\n", " ")
        builder.renderer_class = self

    def build(self, **options: Any) -> Any:
        return self._builder.build(**options)

    def render(self, links: dict[str, Any]) -> Any:
        page = self._renderer.render(links)
        banner = {"template": self._banner, "tag": "div"}
        block = RenderedStringTemplateContent(banner, styling={"classes": ["col-12"]})
        page.sections[0].content_blocks.insert(1, block)
        return page
