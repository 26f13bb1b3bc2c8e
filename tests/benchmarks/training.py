"""The fast recipe against stock Ultralytics, both from scratch at size n on the CPU.

python -m tests.benchmarks.training demo          time to mAP@0.5 0.95 against the truth (simulated)
python -m tests.benchmarks.training blood-cells   accuracy after the same time (real)
"""

import json
import os

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.runs import free_name, open_run
from dsa_review.exporting.datasets import build_dataset
from dsa_review.formats.export import write_dataset
from tests.benchmarks.training_projects import blood_cells, demo, measured, parser, score_rows, work_folder

TARGET = 0.95
STOCK = "tests.support.training_stock"


def fast(project, truth, minutes):
    """The whole command is timed, from the start of Python to the saved weights."""
    name = free_name(project.snapshot(), "benchmark")
    options = "--open-ties", "suggested", "--weights", "none", "--device", "cpu", "--minutes", minutes
    seconds, memory = measured("dsa_review", "train", project.folder, name, *options)
    found = predictions_on(open_run(project.snapshot(), name), truth, "cpu").boxes
    scores = average_precisions(found, truth.boxes, len(truth.images), len(truth.classes))
    show(f"fast, --minutes {minutes:g}", seconds, memory, scores)
    return seconds, scores.map50


def stock(project, truth, side, minutes, work):
    """With every core, which is one more than it would take by itself."""
    exported, out, threads = work / "stock-data", work / "stock-run", os.cpu_count()
    write_dataset(
        build_dataset(project.snapshot(), "final", "suggested"), exported / project.folder.name, "yolo"
    )
    data = exported / project.folder.name / "data.yaml"
    seconds, memory = measured(STOCK, "train", data, out, side, minutes, threads)
    rows, _ = stock_predictions(out / "weights" / "best.pt", truth, side, 0.001, threads, work)
    scores = score_rows(truth, rows)
    epochs = len((out / "results.csv").read_text().splitlines()) - 1
    show(f"stock, {side} px, {minutes:.1f} minutes, {epochs} epochs", seconds, memory, scores)
    return seconds, scores.map50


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


def on_demo(options, work):
    project, truth = demo(work, options.images)
    truth = truth.split("test")
    print(f"Simulated demo, {options.images} images: trained on the final labels, scored against the truth.")
    for minutes in [options.minutes] if options.minutes else (0.5, 0.75, 1, 2, 5, 10):
        seconds, reached = fast(project, truth, minutes)
        if reached >= TARGET:
            break
    if options.stock_minutes == 0:
        return
    stock_seconds, stock_reached = stock(project, truth, 992, options.stock_minutes or seconds / 6, work)
    if reached >= TARGET > stock_reached:
        print(f"Stock was below {TARGET} after {stock_seconds / seconds:.1f} times as long: a lower bound.")


def on_blood_cells(options, work):
    project = blood_cells(work)
    truth, minutes = build_dataset(project.snapshot()).split("test"), options.minutes or 2.5
    print("blood-cells (real; labelled by the BCCD authors), scored on its test split.")
    fast(project, truth, minutes)
    if options.stock_minutes != 0:
        stock(project, truth, 640, options.stock_minutes or minutes, work)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("data", choices=("demo", "blood-cells"))
    arguments.add_argument(
        "--minutes", type=float, help="Default: the first budget that is enough; 2.5 on blood."
    )
    arguments.add_argument(
        "--stock-minutes", type=float, help="Default: ten times as long; the same on blood."
    )
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        (on_demo if chosen.data == "demo" else on_blood_cells)(chosen, folder)
