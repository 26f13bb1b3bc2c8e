"""The fast recipe against stock Ultralytics as a practised user runs it: from scratch, size n, on the CPU.

python -m tests.benchmarks.training clean|rough|blood-cells

Stock trains for ten minutes in each of the ways of `stock_inputs`, with every core, and its best score is
the baseline. The fast recipe then gets ever longer budgets until it is as good. Whole commands are timed.
"""

import json
import os

import numpy as np

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.recipes import padded
from dsa_review.detector.runs import free_name, open_run
from dsa_review.detector.tables import aligned
from dsa_review.exporting.datasets import build_dataset
from tests.benchmarks.stock_inputs import WAYS, write_stock_input
from tests.benchmarks.training_projects import blood_cells, demo, measured, parser, score_rows, work_folder

STOCK = "tests.support.training_stock"
BUDGETS = 0.5, 0.75, 1, 1.5, 2, 3, 5, 10


def fast(project, truth, minutes):
    name = free_name(project.snapshot(), "benchmark")
    options = "--open-ties", "suggested", "--weights", "none", "--device", "cpu", "--minutes", minutes
    seconds, memory = measured("dsa_review", "train", project.folder, name, *options)
    judged, found = aligned(truth, predictions_on(open_run(project.snapshot(), name), truth, "cpu"))
    assert len(judged.images) == len(truth.images), "Some test images were not judged."
    scores = average_precisions(found.boxes, judged.boxes, len(truth.images), len(truth.classes))
    show(f"fast, --minutes {minutes:g}", seconds, memory, scores)
    return seconds, scores.map50


def stock(project, truth, way, minutes, work):
    """Cutting the frames up is not timed."""
    dataset, folder = (
        build_dataset(project.snapshot(), "final", "suggested"),
        work / f"stock-{project.folder.name}-{way}",
    )
    side, scale, options = write_stock_input(dataset, way, folder / "data")
    out, threads = folder / f"{minutes:g}", os.cpu_count()
    seconds, memory = measured(
        STOCK, "train", folder / "data/data.yaml", out, side, minutes, threads, json.dumps(options)
    )
    frame = padded(scale * np.median([max(image.width, image.height) for image in truth.images]))
    scores = score_rows(
        truth, stock_predictions(out / "weights/best.pt", truth, frame, 0.001, threads, work)[0]
    )
    show(f"stock on {way} of {side} px", seconds, memory, scores)
    return scores.map50, seconds


def stock_predictions(weights, images, side, confidence, threads, work):
    listed, out = work / "stock-images.txt", work / "stock-predictions.json"
    listed.write_text("\n".join(str(images.image_root / image.path) for image in images.images))
    seconds, _ = measured(
        STOCK, "predict", weights, images.image_root, listed, out, side, confidence, threads
    )
    return json.loads(out.read_text()), seconds


def show(what, seconds, memory, scores):
    print(
        f"{what}: {seconds:.0f} s, peak {memory:.1f} GB, "
        f"test mAP@0.5 {scores.map50:.3f}, mAP@0.5:0.95 {scores.map50_95:.3f}",
        flush=True,
    )


def main(options, work):
    if options.data == "blood-cells":
        project = blood_cells(work)
        truth, ways = build_dataset(project.snapshot()), WAYS
        print("blood-cells (real; labelled by the BCCD authors), scored on its test split.")
    else:
        project, truth = demo(work, options.images, rough=options.data == "rough")
        ways = WAYS[:2]  # Shrinking a frame to 320 px would leave a defect 6 px.
        print(f"The {options.data} demo (simulated): trained on the final labels, scored against the truth.")
    truth, ways = truth.split("test"), options.ways or ways
    baselines = [
        stock(project, truth, way, options.stock_minutes, work) for way in ways if options.stock_minutes
    ]
    goal, stock_seconds = max(baselines, default=(0.95, None))
    for minutes in options.minutes:
        seconds, reached = fast(project, truth, minutes)
        if reached >= goal:
            sooner = f", {stock_seconds / seconds:.1f} times sooner than stock" if stock_seconds else ""
            print(f"The fast recipe reached {goal:.3f} in {seconds:.0f} s{sooner}.")
            return
    print(f"The fast recipe did not reach {goal:.3f}.")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("data", choices=("clean", "rough", "blood-cells"))
    arguments.add_argument(
        "--minutes", type=float, nargs="*", default=BUDGETS, help="The fast recipe's budgets."
    )
    arguments.add_argument("--stock-minutes", type=float, default=10, help="With 0, the goal is 0.95.")
    arguments.add_argument("--ways", nargs="+", choices=WAYS, help="Default: all that suit the data.")
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
