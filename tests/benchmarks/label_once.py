"""Label errors against the truth with one labeler an image, with pseudo-labels added, and with three.

    python -m tests.benchmarks.label_once

The demo is simulated. Only its training split is scored, since only that gets pseudo-labels, and no
expert answers anything: open ties take their suggestions.
"""

from dataclasses import replace

import numpy as np

from dsa_review.detector.metrics import match, ranked
from dsa_review.detector.recipes import SCRATCH, TrainingSettings
from dsa_review.experiments.label_once import adopt, make_stand_ins
from dsa_review.exporting.datasets import build_dataset
from tests.benchmarks.training_projects import demo, parser, work_folder


def show(what, project, truth):
    """An error is a spurious or a missed box, at IoU 0.5 with the same class."""
    paths = [image.path for image in truth.images]
    final = build_dataset(project.snapshot(), "final", "suggested")
    final = final.select([image.path in paths for image in final.images])
    boxes = final.boxes.with_columns(
        image=np.array([paths.index(image.path) for image in final.images])[final.boxes.image]
    )
    hits = int((match(ranked(boxes), truth.boxes) >= 0).sum())
    spurious, missed = len(boxes) - hits, len(truth.boxes) - hits
    print(f"{what}: {spurious + missed} errors ({spurious} spurious, {missed} missed), of {len(truth.boxes)}")


def main(options, work):
    project, truth = demo(work, options.images, deal=True)
    truth = truth.split("train")
    stand_ins = make_stand_ins(project.snapshot(), TrainingSettings(epochs=options.epochs, weights=SCRATCH))
    for stand_in in stand_ins:
        print(stand_in.describe())
    adopt(project, [replace(one, labeler=None) for one in stand_ins])
    show("one labeler an image", project, truth)
    adopt(project, stand_ins)
    show("with the recommended pseudo-labels", project, truth)
    adopt(project, stand_ins, despite_warning=[one.person for one in stand_ins])
    show("with every model's pseudo-labels", project, truth)
    show("three labelers an image", demo(work, options.images)[0], truth)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--epochs", type=int, help="Default: the command's own.")
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
