"""Following a page of the manual, as a reader would."""

import os
import re
import shlex
from pathlib import Path

from tests.support import cli

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def follow(page):
    """Run each example in the working folder, and return what its Python defined."""
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page, "exec"), names)
        elif language == "yaml":
            Path("example.yml").write_text(text)
            _command("ge-spatial run example.yml")
        elif language == "sh":
            for line in text.splitlines():
                _command(line)
        elif language == "console":
            line, _, printed = text.removeprefix("$ ").partition("\n")
            assert _command(line).out == printed
        elif language == "jinja":
            folder = Path("gx/plugins/custom_data_docs/ge_spatial")
            folder.mkdir(parents=True)
            (folder / "layers.html").write_text(text)
            _command("ge-spatial docs")
    return names


def _command(line):
    words = shlex.split(
        os.path.expandvars(re.sub(r"^uv run (--no-dev )?", "", line)), comments=True
    )
    if words[0] != "ge-spatial":  # the tests and the benchmarks
        return None
    ran = cli(*(each for word in words[1:] for each in _expanded(word)))
    assert ran.status == ("# exits 1" in line), (line, ran)
    return ran


def _expanded(word):
    return sorted(Path().glob(word)) if "[" in word else [word]
