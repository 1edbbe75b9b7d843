"""Kills runs at random moments: `python -m tests.robustness.kills TIMES [--postgresql] [--cold]`.

--cold empties the cache of compiled code before each run, so that compiling is killed too.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path


def kill_runs(team, times, number=signal.SIGKILL, before_each=lambda: None):
    """How many runs ended in each way: their exit status, and whether they were recorded."""
    moments, ends = random.Random(0), Counter()
    assert team.start().end()[0] == 0
    before_each()
    start = time.monotonic()
    assert team.start().end()[0] == 0
    seconds = time.monotonic() - start
    for turn in range(times):
        if turn % 5 == 0 and not team.url:  # so that creating the project is killed too
            shutil.rmtree(team.folder / "project")
        had = len(team.runs())
        before_each()
        status, printed = team.start().send(number, moments.uniform(0, seconds)).end()
        assert "Traceback" not in printed, printed
        recorded = len(team.runs()) - had
        assert recorded == 1 or (recorded == 0 and status != 0)
        ends[status, bool(recorded)] += 1
        status, printed = team.start().end()
        assert status == 0, printed
        runs = team.runs()
        assert len(runs) == had + recorded + 1
        assert all(team.page(run).read_text().rstrip().endswith("</html>") for run in runs[-2:])
    return ends


def main():
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "compiled")
        os.environ["NUMBA_CACHE_DIR"] = str(cache)
        from tests.postgres import find_binaries, running_server
        from tests.robustness.jobs import Team

        def forget():
            for file in cache.rglob("*.nb*") if "--cold" in sys.argv else ():
                file.unlink()

        server = running_server(find_binaries()) if "--postgresql" in sys.argv else nullcontext()
        with server as url:
            print(kill_runs(Team(Path(folder), url), int(sys.argv[1]), before_each=forget))


if __name__ == "__main__":
    main()
