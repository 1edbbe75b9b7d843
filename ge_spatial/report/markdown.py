"""Runs as Markdown, for a job summary or a pull-request comment."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ge_spatial.core.record import ACCEPT_HINT, Status
from ge_spatial.report.checked import Checked
from ge_spatial.report.text import counts, headline, ids, unevaluated, visible

MOST_CHARACTERS = 60_000
"""GitHub refuses a comment of over 65,536."""
_MARKS = {"pass": "✅ PASS", "warn": "⚠️ WARN", "fail": "❌ FAIL"}


def markdown(
    deliveries: Sequence[Checked], other_suites: Sequence[tuple[str, Status]], stopped: str | None
) -> str:
    """The latest delivery comes first. The arguments are those of `junit`."""
    sections = [f"### ❌ The check could not run\n\n{_text(stopped)}\n"] if stopped else []
    sections += [f"### {_MARKS[status]} {_text(name)}\n" for name, status in other_suites]
    for done, checked in enumerate(reversed(deliveries)):
        section = "\n".join(_section(checked))[: MOST_CHARACTERS // 2]
        if sum(map(len, sections)) + len(section) > MOST_CHARACTERS:
            sections.append(f"Earlier deliveries left out: {len(deliveries) - done}.\n")
            break
        sections.append(section)
    return "\n".join(sections)


def _section(checked: Checked) -> Iterator[str]:
    run = checked.run
    yield f"### {_MARKS[run.status]} {_text(headline(run))}\n"
    if run.diagnosis:
        message, _, command = run.diagnosis.message.partition(ACCEPT_HINT)
        yield f"**`{run.diagnosis.code}`**: {_text(message)}\n"
        if command:
            yield f"{ACCEPT_HINT.strip()}\n\n    {visible(command)}\n"
    yield f"{_text(counts(run))}\n"
    if run.findings:
        yield "| Level | Finding | Count | What happened | Features |"
        yield "| --- | --- | ---: | --- | --- |"
        for finding in run.findings:
            message = finding.message.partition(ACCEPT_HINT)[0]
            if finding.explained_by:
                message = f"Follows from {finding.explained_by}."
            shown = ids(finding) if finding.ids else ""
            cells = (
                finding.level,
                f"`{finding.code}`",
                f"{finding.count:,}",
                _text(message),
                _text(shown),
            )
            yield f"| {' | '.join(cells)} |"
        yield ""
    if text := unevaluated(run):
        yield f"{_text(text)}\n"
    for outcome in checked.actions:
        failed = "" if outcome.ok else " **failed**"
        yield f"{_text(outcome.action)}{failed}: {_text(outcome.message)}\n"


def _text(text: str) -> str:
    """No markup, link or mention comes of it. An underscore inside a word is harmless."""
    plain = visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    plain = re.sub(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain)
    return re.sub(r"[@#](?=\w)|:(?=//)|www(?=\.)", "\\g<0>\u200b", plain)
