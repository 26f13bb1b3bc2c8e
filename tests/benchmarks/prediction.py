"""Folder prediction against stock `predict`: the same weights, the same images, whole commands.

python -m tests.benchmarks.prediction

Stock runs at full resolution, as a model trained on tiles must, and at the reduced size that these weights
allow. `dsa-review predict` also measures every hole and writes a report.
"""

import shutil

from dsa_review.inspection.models import summarize
from dsa_review.inspection.store import inspections_folder
from tests.benchmarks.training import stock_predictions
from tests.benchmarks.training_projects import (
    coco_rows,
    demo,
    measured,
    parser,
    score_rows,
    trained_run,
    work_folder,
)

CONFIDENCE = 0.05


def main(options, work):
    project, truth = demo(work, options.images)
    device = options.device
    run, out, count = trained_run(project, options.epochs, device), work / "predictions", len(truth.images)
    # Scoring the model on its test split happens once, not per lot.
    summarize(project.snapshot(), run, device)
    shutil.rmtree(inspections_folder(project.snapshot()), ignore_errors=True)
    print(f"{count} simulated frames of 1000 × 1000 px, run {run.name}; mAP on the test split's truth.")

    def show(what, seconds, rows=None):
        scores = rows and score_rows(truth.split("test"), rows)
        accuracy = f", mAP@0.5 {scores.map50:.4f}, mAP@0.5:0.95 {scores.map50_95:.4f}" if scores else ""
        print(f"{what}: {seconds:.1f} s, {count / seconds:.1f} images/s{accuracy}", flush=True)

    choices = "--conf", CONFIDENCE, "--no-rules", "--device", device
    ours, _ = measured("dsa_review", "predict", project.folder, run.name, truth.image_root, out, *choices)
    show("dsa-review predict", ours, coco_rows(out / "predictions.json"))
    for side in (992, run.record.plan.frame_side):
        on_gpu = {} if device == "cpu" else {"batch": 16, "half": True}
        rows, seconds = stock_predictions(
            run.files.best, truth, work, imgsz=side, conf=CONFIDENCE, device=device, **on_gpu
        )
        # At another scale than their own, the weights tell the time but not the accuracy.
        show(
            f"stock predict with every core, {side} px", seconds, rows * (side == run.record.plan.frame_side)
        )
        print(f"  dsa-review is {seconds / ours:.1f} times as fast")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--epochs", type=int, default=12)
    arguments.add_argument("--device", default="cpu")
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
