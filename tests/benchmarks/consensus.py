"""Label errors, expert effort and merging speed, beside the paper's method as a plain script.

python -m tests.benchmarks.consensus [errors] [effort] [speed]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from dsa_review.editing import edits
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import ImageFolder
from dsa_review.project.items import REJECT
from tests.support import plain_script
from tests.support.label_sets import crowd, final_errors, wafer
from tests.support.shared_data import DATA

SEEDS = range(100, 105)


def errors():
    print("| data, no expert | plain script (mean of 5 seed orders) | matched |\n|---|---|---|")
    for name in ("crowd-pedestrians", "crowd-objects"):
        if not (DATA / name).is_dir():
            print(f"| {name} | not in {DATA} | |")
            continue
        for most in (3, None):
            labels = crowd(DATA / name, most)
            script = mean(
                labels.errors(plain_script.merge(*labels.for_script(), seed=seed)[0]) for seed in SEEDS
            )
            print(
                f"| {name}, {most or 'all'} labelers | {script:.0f} | "
                f"{final_errors(labels, labels.snapshot())} |"
            )


def answer_queues(labels, folder):
    """Errors left before each answer and after the last, and the answers given per queue."""
    project = create_project(folder, ImageFolder(folder, labels.images), labels.labelers, labels.settings)
    curve, given = [final_errors(labels, project.snapshot())], {"tie": 0, "lone": 0}
    while item := next((item for kind in given for item in project.queues[kind]), None):
        edits.decide(project, [(item, labels.expert(item.image, item.box) or REJECT)])
        given[item.kind] += 1
        curve.append(final_errors(labels, project.snapshot()))
    return curve, given


def effort():
    print(
        "| simulated wafer | script: ties | errors | matched: ties | lone | errors |\n"
        "|---|---|---|---|---|---|"
    )
    curves = []
    for seed in SEEDS:
        labels = wafer(339, seed)
        found, ties = plain_script.merge(*labels.for_script(), expert=labels.expert)
        with tempfile.TemporaryDirectory() as folder:
            curve, given = answer_queues(labels, Path(folder))
        curves.append(curve)
        print(
            f"| seed {seed} | {ties} | {labels.errors(found)} | "
            f"{given['tie']} | {given['lone']} | {curve[-1]} |"
        )
    steps = range(0, max(map(len, curves)) + 9, 10)
    print("answers given:", *steps)
    print(
        "errors left:  ",
        *(f"{mean(curve[min(step, len(curve) - 1)] for curve in curves):.0f}" for step in steps),
    )


def fastest(work, repeats):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def speed():
    print("| simulated images | boxes | plain script | matched | ratio |\n|---|---|---|---|---|")
    for images, repeats in ((339, 7), (33_900, 2)):
        labels = wafer(images, int(time.time()))
        given = labels.for_script()
        script = fastest(lambda given=given: plain_script.merge(*given), repeats)
        ours = fastest(lambda labels=labels: labels.snapshot().whole.final, repeats)
        boxes = sum(len(labeler.boxes) for labeler in labels.labelers)
        print(
            f"| {images:,} | {boxes:,} | {script * 1000:,.0f} ms | "
            f"{ours * 1000:,.1f} ms | {script / ours:.1f} |"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("errors", "effort", "speed"):
        {"errors": errors, "effort": effort, "speed": speed}[part]()
        print()
