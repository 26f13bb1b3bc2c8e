"""Each command of the main job, timed as its own process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(module, *arguments):
    """Seconds, peak memory in MB, and what it printed."""
    with tempfile.TemporaryFile("w+") as printed:
        start = time.perf_counter()
        command = [sys.executable, "-m", module, *map(str, arguments)]
        child = subprocess.Popen(
            command, stdout=printed, stderr=subprocess.DEVNULL, cwd=Path(__file__).parents[2]
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        printed.seek(0)
        return seconds, usage.ru_maxrss / 1024, printed.read()


def time_commands(inputs, folder, with_script=False):
    """Leaves the project in `folder / "project"`."""
    project, out, figures, peaks = folder / "project", folder / "out", {}, []

    def run(name, *arguments):
        os.sync()  # So that no command pays for the writes of the one before.
        figures[f"{name}, s"], peak, printed = timed("dsa_review", name, project, *arguments)
        peaks.append(peak)
        return printed

    run("new", *inputs.new_arguments())
    run("export", out, "--open-ties", "suggested")
    shutil.rmtree(out)
    if with_script:
        os.sync()
        script = timed("tests.benchmarks.plain_pipeline", inputs.images, *inputs.labels.values(), out)[0]
        shutil.rmtree(out)
        figures["plain script, s"] = script
        figures["script / (new + export)"] = script / (figures["new, s"] + figures["export, s"])
    run("status", "--json")
    for item in json.loads(run("queue", "--json"))[:1]:
        run("decide", f"{item['id']}={item['suggestion']}")
    run("report", folder / "report.html")
    run("update")
    return figures | {"peak memory, MB": max(peaks)}
