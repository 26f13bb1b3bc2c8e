"""Keys and label errors of a simulated expert on a new batch: python -m tests.benchmarks.next_batch

The expert answers what the app asks, from the truth, and marks each image done without looking for more.
Beside that stand three simulated labelers and the paper's method, with every tie answered.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Settings
from dsa_review.demo.labelers import simulate_labelers
from dsa_review.demo.layout import CLASSES, plan_wafer
from dsa_review.demo.project import open_demo
from dsa_review.demo.wafer import write_wafer
from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import list_runs
from dsa_review.detector.training import train
from dsa_review.editing import edits
from dsa_review.editing.cursor import Cursor
from dsa_review.examining.examine import examine
from dsa_review.experiments.proposing import propose_boxes
from dsa_review.exporting.datasets import build_dataset
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import read_image_folder
from dsa_review.importing.updates import apply_change, plan_change
from dsa_review.project.advice import last_examined
from dsa_review.project.items import ACCEPT, REJECT
from dsa_review.project.project import Project
from dsa_review.project.states import ImageState
from tests.benchmarks.training_projects import parser, work_folder
from tests.support import plain_script
from tests.support.label_sets import LabelSet, by_image

BATCH = "new"


def new_wafer(work, images, seed, rough):
    """The images' folder, and the labels that three labelers would give them."""
    folder, plan = work / f"batch-{images}-{seed}-{rough}", plan_wafer(images, seed, rough)
    if not folder.exists():
        write_wafer(folder, images, seed, rough=rough)
    truth = {image.path: [] for image in plan.images} | by_image(plan.truth, plan.images, CLASSES)
    settings = Settings(classes=tuple(CLASSES), rules=load_rules("paper"))
    return folder / "images", LabelSet(tuple(plan.images), tuple(simulate_labelers(plan)), settings, truth)


def go_through(project, labels, images=None):
    """Press one key for each question, until so many images are done or none is left. Returns the keys."""
    cursor, keys, done = Cursor(project), 0, 0
    while done != images and cursor.go_to_unfinished():
        if item := cursor.item:
            answer = ACCEPT if item.kind == "unreviewed" else labels.expert(item.image, item.box) or REJECT
            edits.decide(project, [(item, answer)])
        else:
            edits.mark_done(project, [cursor.image])
        keys, done = keys + 1, done + (not item or item.kind == "unreviewed")
    return keys


def errors_left(project, labels):
    dataset = build_dataset(project.snapshot(), "final", "suggested")
    assert labels.truth.keys() <= {image.path for image in dataset.images}
    return labels.errors(by_image(dataset.boxes, dataset.images, dataset.classes))


def with_a_model(work, options, rough, folder, labels):
    first = work / f"first-{rough}"
    project = Project.open(first) if first.exists() else open_demo(first, 339, options.seed, rough=rough)
    while project.history.done:
        project.undo()
    if not list_runs(project.snapshot()):
        settings = TrainingSettings(epochs=options.epochs, weights="none")
        train(project.snapshot(), "model", DatasetChoice(open_ties="suggested"), settings)
    apply_change(project, plan_change(project.snapshot(), folders=[(folder, BATCH)]))
    apply_change(project, propose_boxes(project.snapshot(), list_runs(project.snapshot())[0]))
    labels = replace(labels, truth={f"{BATCH}/{path}": boxes for path, boxes in labels.truth.items()})
    return go_through(project, labels), errors_left(project, labels)


def from_nothing(work, options, rough, folder, labels):
    """Examine again when the window would. Two keys accept the sure suggestions, if there are many."""
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        project = create_project(
            Path(scratch), read_image_folder(folder), [], Settings(classes=tuple(CLASSES))
        )
        keys = 0
        while (project.queues.states != ImageState.DONE).any():
            if not (last := last_examined(project.snapshot())) or last.is_outdated_by(project.snapshot()):
                project.store_examination(examine(project.snapshot()))
                if len(project.queues.sure()) > len(project.images):
                    edits.accept(project)
                    keys += 2
            keys += go_through(project, labels, 1)
        return keys, errors_left(project, labels)


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--seed", type=int, default=700, help="Of the first wafer. The batch has the next."
    )
    arguments.add_argument("--epochs", type=int, default=10)
    arguments.add_argument("--only", nargs="+", default=["clean", "rough", "model", "nothing"])
    options = arguments.parse_args()
    ways = {"model": with_a_model, "nothing": from_nothing}
    print(
        "| simulated batch | start | keys an image | errors | three labelers, the paper's method |\n"
        + "|---" * 5
        + "|"
    )
    with work_folder(options) as work:
        for wafer in (name for name in ("clean", "rough") if name in options.only):
            folder, labels = new_wafer(work, options.images, options.seed + 1, wafer == "rough")
            paper = labels.errors(plain_script.merge(*labels.for_script(), expert=labels.expert)[0])
            for start in (name for name in ways if name in options.only):
                keys, errors = ways[start](work, options, wafer == "rough", folder, labels)
                print(f"| {wafer} | {start} | {keys / options.images:.2f} | {errors} | {paper} |", flush=True)


if __name__ == "__main__":
    main()
