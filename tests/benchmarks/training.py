"""The fast recipe against stock Ultralytics as a practised user runs it: from scratch, size n.

python -m tests.benchmarks.training clean|rough|blood-cells [--device cuda:0]

Stock trains for ten minutes in each of the ways of `stock_inputs`, with every core, and its best score is
the baseline. The fast recipe then gets ever longer budgets until it is as good. Whole commands are timed.
With `--paper EPOCHS`, the paper recipe meets stock on whole frames instead.
"""

import json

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


def ours(project, truth, device, *choices):
    name = free_name(project.snapshot(), "benchmark")
    options = "--open-ties", "suggested", "--weights", "none", "--device", device, *choices
    seconds, memory = measured("dsa_review", "train", project.folder, name, *options)
    judged, found = aligned(truth, predictions_on(open_run(project.snapshot(), name), truth, device))
    assert len(judged.images) == len(truth.images), "Some test images were not judged."
    scores = average_precisions(found.boxes, judged.boxes, len(truth.images), len(truth.classes))
    show(" ".join(["train", *map(str, choices)]), seconds, memory, scores)
    return seconds, scores.map50


def stock(project, truth, device, way, work, **budget):
    """Cutting the frames up is not timed."""
    dataset = build_dataset(project.snapshot(), "final", "suggested")
    folder = work / f"stock-{project.folder.name}-{way}"
    scale, options = write_stock_input(dataset, way, folder / "data", on_gpu=device != "cpu")
    options |= budget | {"device": device}
    seconds, memory = measured(STOCK, "train", folder / "data/data.yaml", folder, json.dumps(options))
    frame = padded(scale * np.median([max(image.width, image.height) for image in truth.images]))
    rows, _ = stock_predictions(
        folder / "weights/best.pt", truth, work, imgsz=frame, conf=0.001, device=device
    )
    scores = score_rows(truth, rows)
    show(f"stock on {way} of {options['imgsz']} px", seconds, memory, scores)
    return scores.map50, seconds


def stock_predictions(weights, images, work, **options):
    listed, out = work / "stock-images.txt", work / "stock-predictions.json"
    listed.write_text("\n".join(str(images.image_root / image.path) for image in images.images))
    seconds, _ = measured(STOCK, "predict", weights, images.image_root, listed, out, json.dumps(options))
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
    truth, ways, device = truth.split("test"), options.ways or ways, options.device
    if options.paper:
        stock(project, truth, device, "whole frames", work, epochs=options.paper)
        ours(project, truth, device, "--recipe", "paper", "--epochs", options.paper)
        return
    # `time` fits the schedule to the budget, which serves stock better than cutting 200 epochs short.
    hours = options.stock_minutes / 60
    baselines = [stock(project, truth, device, way, work, time=hours) for way in ways if hours]
    goal, stock_seconds = max(baselines, default=(0.95, None))
    for minutes in options.minutes:
        seconds, reached = ours(project, truth, device, "--minutes", minutes)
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
    arguments.add_argument("--paper", type=int, metavar="EPOCHS")
    arguments.add_argument("--device", default="cpu")
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
