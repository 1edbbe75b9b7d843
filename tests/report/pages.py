"""Checking frames into a project, and reading the pages that result."""

import html
import re
from pathlib import Path

import ge_spatial as gs

SITE = Path("gx", "uncommitted", "data_docs", "local_site")
MARKUP = '</script><img src=x onerror="window.ran=1">$styling'


def check(project, name, *frames, **options):
    """Each frame is a new delivery. Gives the result of the last."""
    files = []
    for frame in frames:
        files.append(Path(project, f"{len(list(Path(project).glob('*.parquet')))}.parquet"))
        frame.to_parquet(files[-1])
    return gs.check(*files, name=name, project=project, new_history=True, **options).deliveries[-1]


def text(page, section=None):
    """What a reader sees of a page, or of the section with that id."""
    source = Path(page).read_text("utf-8")
    if section:
        source = re.search(rf'<section[^>]* id="{section}".*?</section>', source, re.DOTALL)[0]
    source = re.sub(r"<(script|style|svg)\b.*?</\1>", "", source, flags=re.DOTALL)
    source = re.sub(r"</?(a|b|span|code|strong)\b[^>]*>", "", source)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())
