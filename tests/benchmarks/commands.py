"""Each command of the main job, timed as its own process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

ROUNDS = 3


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


def time_commands(inputs, folder, with_script=False, with_pixels=False, with_model=False):
    """Leaves the project in `folder / "project"`."""
    project, out, seconds, peaks = folder / "project", folder / "out", defaultdict(list), []

    def run(name, *arguments, on=project):
        os.sync()  # So that no command pays for the writes of the one before.
        taken, peak, printed = timed("dsa_review", name, on, *arguments)
        seconds[name].append(taken)
        if on == project:
            peaks.append(peak)
        return printed

    # In turns and repeated: whichever first fills the page cache with gigabytes is slowed by it.
    for _ in range(ROUNDS):
        shutil.rmtree(project, ignore_errors=True)
        run("new", *inputs.new_arguments())
        run("export", out, "--open-ties", "suggested")
        shutil.rmtree(out)
        if with_script:
            os.sync()
            script = timed("tests.benchmarks.plain_pipeline", inputs.images, *inputs.labels.values(), out)
            seconds["plain script"].append(script[0])
            shutil.rmtree(out)
    run("status", "--json")
    for item in json.loads(run("queue", "--json"))[:1]:
        run("decide", f"{item['id']}={item['suggestion']}")
    run("report", folder / "report.html")
    run("feedback", folder / "feedback")
    run("update")
    copy = shutil.copytree(project, folder / "copy")  # The window is timed on a project that is not examined.
    if with_pixels:
        run("measure", folder / "measured", on=inputs.images)
        run("examine", on=copy)
        run("accept", on=copy)
    if with_model:
        run("train", "first", "--epochs", 1, "--open-ties", "suggested", on=copy)
        run("evaluate", "first", "--open-ties", "suggested", on=copy)
        run("predict", "first", inputs.images, folder / "lot", on=copy)
    figures = {f"{name}, s": median(taken) for name, taken in seconds.items()}
    if with_script:
        ours = figures["new, s"] + figures["export, s"]
        figures["script / (new + export)"] = figures["plain script, s"] / ours
    return figures | {"peak memory, MB": max(peaks)}
