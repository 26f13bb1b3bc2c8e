"""Every feature, timed through the command line and through the window: `python -m tests.benchmarks`.

Name cases to run only those. `models` adds the trainings, which take about 90 minutes on two cores.
"""

import compileall
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks import inputs
from tests.benchmarks.commands import time_commands, timed
from tests.support.shared_data import DATA

SEED = int(time.time())
PROJECTS = {
    "339": partial(inputs.wafer, images=339, seed=SEED, rendered=True),
    "3390": partial(inputs.wafer, images=3390, seed=SEED, rendered=True),
    "flat-3390": partial(inputs.wafer, images=3390, seed=SEED, rendered=False),
    "flat-33900": partial(inputs.wafer, images=33_900, seed=SEED, rendered=False),
    "dense": partial(inputs.dense, seed=SEED),
    "crowd-pedestrians": partial(inputs.crowd, data=DATA / "crowd-pedestrians"),
    "blood-cells": partial(inputs.blood_cells, data=DATA / "blood-cells"),
}
# Not imported from the window's benchmark: Qt in this process would count in each child's peak memory.
WINDOW = "launch", "decisions", "next_image", "frames", "stalls"
REAL = "crowd-pedestrians", "blood-cells"
OTHERS = {
    "examine": [("examine",)],
    "inspection": [("inspection", case) for case in ("coverage", "clean", "rough", "large")],
    "next-batch": [("next_batch",)],
    "lattice": [("lattice",)],
    "merging": [("consensus",)],
    "rules": [("rule_preview",)],
    "models": [
        ("training", "clean", "--stock-minutes", "0"),
        ("training", "rough"),
        ("training", "blood-cells"),
        ("holding",),
        ("lattice", "drawn", "snapped"),
        ("prediction",),
    ],
}


def flattened(printed):
    """The window benchmark's lines as one figure a row."""
    measures = (line.split(" ", 1) for line in printed.splitlines())
    return {f"{name}: {key}": value for name, found in measures for key, value in json.loads(found).items()}


def measure(case):
    with tempfile.TemporaryDirectory() as scratch:
        # In another process: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            given = pool.submit(PROJECTS[case], Path(scratch)).result()
        figures = time_commands(
            given,
            Path(scratch),
            with_script=case.endswith("3390"),
            with_pixels=case in ("339", "3390"),
            with_model=case == "339",
        )
        project = Path(scratch, "project")
        # A process each, so that the peak is that of one open project.
        runs = [timed("tests.benchmarks.window", project, "--only", one) for one in WINDOW]
        peak, printed = max(peak for _, peak, _ in runs), "".join(lines for *_, lines in runs)
        printed += timed("tests.benchmarks.gallery", project)[2]
        with_model = ["--with-model"] if case == "339" else []
        printed += timed("tests.benchmarks.window_jobs", project, *with_model)[2]
        return figures | flattened(printed) | {"window's peak memory, MB": peak}


def main(cases):
    if unknown := set(cases) - {*PROJECTS, *OTHERS}:
        sys.exit(f"No case is called {unknown.pop()}. Choose from: {', '.join([*PROJECTS, *OTHERS])}")
    print(f"Seed {SEED}. All data is simulated but {' and '.join(REAL)}.", flush=True)
    for package in ("dsa_review", "tests/benchmarks"):  # As after an installation.
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    columns = {}
    for case in (case for case in cases if case in PROJECTS):
        if case in REAL and not (DATA / case).is_dir():
            print(f"Skipped {case}: it is not in {DATA}.")
            continue
        print(f"Timing {case}", file=sys.stderr)
        columns[case] = measure(case)
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for row in dict.fromkeys(name for figures in columns.values() for name in figures):
        values = (figures.get(row, "") for figures in columns.values())
        cells = (
            f"{value:.{0 if value >= 100 else 2}f}" if isinstance(value, float) else value for value in values
        )
        print("|", row, "|", " | ".join(map(str, cells)), "|", flush=True)
    for module, *arguments in (run for case in cases for run in OTHERS.get(case, ())):
        subprocess.run([sys.executable, "-m", f"tests.benchmarks.{module}", *arguments], check=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [*PROJECTS, "lattice", "merging", "rules"])
