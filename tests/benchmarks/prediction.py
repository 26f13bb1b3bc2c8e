"""Folder prediction against stock `predict` on the CPU: the same weights, the same images, whole commands.

python -m tests.benchmarks.prediction
"""

import os

from dsa_review.detector.recipes import SCRATCH, TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import free_name, list_runs
from dsa_review.detector.training import train
from tests.benchmarks.training import stock_predictions
from tests.benchmarks.training_projects import coco_rows, demo, measured, parser, score_rows, work_folder

CONFIDENCE = 0.01


def trained_run(project):
    for run in list_runs(project.snapshot()):
        if run.state == "finished" and run.record.source.title == "final" and run.outcome.best.map50 > 0.9:
            return run
    settings = TrainingSettings(epochs=4, weights=SCRATCH)
    return train(
        project.snapshot(),
        free_name(project.snapshot(), "benchmark"),
        DatasetChoice(open_ties="suggested"),
        settings,
        "cpu",
    )


def main(options, work):
    project, truth = demo(work, options.images)
    run, out, count = trained_run(project), work / "predictions", len(truth.images)
    print(f"{count} simulated frames of 1000 × 1000 px, run {run.name}; mAP on the test split's truth.")

    def show(what, seconds, rows):
        scores = score_rows(truth.split("test"), rows)
        print(
            f"{what}: {seconds:.1f} s, {count / seconds:.1f} images/s, "
            f"mAP@0.5 {scores.map50:.4f}, mAP@0.5:0.95 {scores.map50_95:.4f}",
            flush=True,
        )

    command = (
        "predict",
        project.folder,
        run.name,
        truth.image_root,
        out,
        "--conf",
        CONFIDENCE,
        "--device",
        "cpu",
    )
    ours, _ = measured("dsa_review", *command)
    show("dsa-review predict", ours, coco_rows(out / "predictions.json"))
    for what, threads in (("stock predict", 0), ("stock predict, given every core", os.cpu_count())):
        rows, seconds = stock_predictions(run.files.best, truth, 992, CONFIDENCE, threads, work)
        show(what, seconds, rows)
        print(f"  dsa-review is {seconds / ours:.1f} times as fast")


if __name__ == "__main__":
    chosen = parser(__doc__).parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
