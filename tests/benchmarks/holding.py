"""How one model, trained on the clean demo, holds when the microscope is set differently. All is simulated.

python -m tests.benchmarks.holding
"""

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.tables import aligned
from tests.benchmarks.changed_wafers import CHANGES, changed_wafer
from tests.benchmarks.training_projects import demo, parser, trained_run, work_folder


def main(options, work):
    run = trained_run(demo(work, options.images)[0], options.epochs, options.device)
    print(f"Trained for {options.epochs} epochs. {options.frames} frames of another wafer for each row.")
    for change in CHANGES:
        wafer = changed_wafer(work, change, options.frames)
        run.files.predictions.unlink(missing_ok=True)  # The wafers share their file names.
        truth, found = aligned(wafer, predictions_on(run, wafer, options.device))
        scores = average_precisions(found.boxes, truth.boxes, len(truth.images), len(truth.classes))
        declined = len(wafer.images) - len(truth.images)
        print(f"{change}: mAP@0.5 {scores.map50:.3f}, {declined} frames not judged", flush=True)
    run.files.predictions.unlink()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--epochs", type=int, default=12)
    arguments.add_argument("--frames", type=int, default=40)
    arguments.add_argument("--device", default="cpu")
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
