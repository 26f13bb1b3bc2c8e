"""How many planted label errors `examine` and the audit find, beside cleanlab on the audit's predictions.

    python -m tests.benchmarks.audit demo|blood-cells

cleanlab is not among the project's dependencies, and its row is left out where it is not installed.
"""

import time
from collections import Counter
from functools import partial
from itertools import zip_longest

import numpy as np

from dsa_review.consensus.settings import Settings
from dsa_review.detector.recipes import SCRATCH, TrainingSettings
from dsa_review.examining.examine import examine
from dsa_review.experiments.audit import audit
from dsa_review.exporting.datasets import build_dataset
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import read_image_folder
from dsa_review.model.boxes import Boxes
from dsa_review.model.geometry import iou
from dsa_review.model.labelers import Labeler
from dsa_review.model.opinions import Opinions
from dsa_review.project.advice import DOUBTS as QUEUES
from dsa_review.project.project import Project
from dsa_review.project.queues import Queues
from dsa_review.reports.overview import doubts_text
from tests.benchmarks.training_projects import blood_cells, demo, parser, work_folder

SHARE = 0.05


def plant(clean, seed):
    """Spoil 5 % of the labels, a third of them in each way. Returns the labels, and the errors as
    (kind, image, corners)."""
    random, boxes = np.random.default_rng(seed), clean.boxes
    copied, renamed, dropped = np.array_split(random.permutation(len(boxes))[: round(SHARE * len(boxes))], 3)
    label = boxes.label.copy()
    label[renamed] = (label[renamed] + random.integers(1, len(clean.classes), len(renamed))) % len(
        clean.classes
    )
    invented = boxes[copied]
    for row, image in enumerate(invented.image):
        size, own = invented.xyxy[row, 2:] - invented.xyxy[row, :2], boxes.xyxy[boxes.image == image]
        frame = np.array([clean.images[image].width, clean.images[image].height])
        places = np.tile(random.random((200, 2)) * (frame - size), 2) + np.append([0, 0], size)
        invented.xyxy[row] = places[iou(places[:, None], own).max(axis=1).argmin()]
    kept = boxes.with_columns(label=label)[~np.isin(np.arange(len(boxes)), dropped)]
    errors = [
        (kind, clean.images[image].path, box)
        for kind, part in zip(QUEUES, (invented, boxes[renamed], boxes[dropped]), strict=True)
        for image, box in zip(part.image, part.xyxy, strict=True)
    ]
    return Boxes.concat([kept, invented]), errors


def project_with(clean, boxes, folder):
    if folder.exists():
        return Project.open(folder)
    paths = tuple(image.path for image in clean.images)
    labeler = Labeler("planted", paths, clean.classes, Boxes.of(boxes.xyxy, boxes.image, boxes.label))
    return create_project(
        folder, read_image_folder(clean.image_root), [labeler], Settings(classes=clean.classes)
    )


def found_by(items, errors):
    """An error counts as found when a reviewed item lies on it, whichever queue the item is in."""
    return Counter(
        kind
        for kind, image, box in errors
        if any(path == image and iou(np.array(corners), box) >= 0.5 for path, corners in items)
    )


def cleanlab_queues(result, sure=None):
    """A queue for each of its three scores per box, worst first. `sure` replaces its threshold of 0.95."""
    from cleanlab.object_detection import rank

    labels, predictions, classes = [], [], range(len(result.labels.classes))
    for image in range(len(result.labels.images)):
        own, found = (
            table.boxes[table.boxes.rows_of_image(image)] for table in (result.labels, result.predictions)
        )
        labels.append({"bboxes": own.xyxy, "labels": own.label})
        by_class = np.empty(len(classes), object)
        for label in classes:
            by_class[label] = np.column_stack([found.xyxy, found.score])[found.label == label]
        predictions.append(by_class)
    given = {"labels": labels, "predictions": predictions}
    drawn, found = [own["bboxes"] for own in labels], [np.concatenate(own)[:, :4] for own in predictions]
    queues = []
    for scorer, boxes in (
        (rank.compute_badloc_box_scores, drawn),
        (partial(rank.compute_swap_box_scores, high_probability_threshold=sure), drawn),
        (partial(rank.compute_overlooked_box_scores, high_probability_threshold=sure), found),
    ):
        scored = [
            (score, image.path, box)
            for image, scores, own in zip(result.labels.images, scorer(**given), boxes, strict=True)
            for score, box in zip(scores, own, strict=True)
            if score < 1
        ]
        queues.append([(path, box) for _, path, box in sorted(scored, key=lambda item: item[0])])
    return queues


def in_turn(queues):
    """The expert takes the next item from each of the three queues in turn."""
    return [item for turn in zip_longest(*queues) for item in turn if item]


def main(options, work):
    if options.data == "demo":
        clean = build_dataset(demo(work, options.images)[0].snapshot(), "final", "suggested")
    else:
        clean = build_dataset(blood_cells(work).snapshot())
    boxes, errors = plant(clean, options.seed)
    project = project_with(clean, boxes, work / f"planted-{options.data}-{len(clean.images)}-{options.seed}")
    planted, budget = Counter(kind for kind, _, _ in errors), 2 * len(errors)
    print(
        f"{options.data}: {len(errors)} errors planted in {len(clean.boxes)} labels; {budget} items reviewed."
    )

    def report(name, queues):
        found = found_by(in_turn(queues)[:budget], errors)
        kinds = ", ".join(f"{kind} {found[kind]}/{planted[kind]}" for kind in QUEUES)
        print(f"{name}: {found.total() / len(errors):.1%} found ({kinds})", flush=True)

    def report_queues(examination):
        queues = Queues(project.snapshot().with_opinions(Opinions((examination,))))
        print(f"{time.perf_counter() - began:.0f} s.", doubts_text(queues), *examination.notes, sep="\n")
        for name, kinds in (("the three queues in turn", QUEUES), ("the one list", ("all",))):
            lists = [[(item.image, item.box) for item in queues[kind]] for kind in kinds]
            report(f"{examination.examiner}, {name}", lists)

    began = time.perf_counter()
    report_queues(examine(project.snapshot()))
    if options.quick:
        return
    began = time.perf_counter()
    result = audit(project.snapshot(), TrainingSettings(epochs=options.epochs, weights=SCRATCH))
    report_queues(result.examination)
    try:
        report("cleanlab", cleanlab_queues(result))
        # YOLOv8 seldom scores above cleanlab's own threshold.
        report("cleanlab, threshold 0.5", cleanlab_queues(result, 0.5))
    except ImportError:
        print("cleanlab is not installed.")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("data", choices=("demo", "blood-cells"))
    arguments.add_argument("--epochs", type=int, help="Default: the audit's own.")
    arguments.add_argument("--seed", type=int, default=0, help="Of the planted errors.")
    arguments.add_argument("--quick", action="store_true", help="Only `examine`.")
    chosen = arguments.parse_args()
    with work_folder(chosen) as folder:
        main(chosen, folder)
