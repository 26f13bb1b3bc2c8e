"""Scoring a run on the test split of any dataset."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.detector.metrics import Estimate, Scores, match, precision_curve, ranked, score
from dsa_review.detector.prediction import predictions_on, with_rules_applied
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import Run, outdated_runs
from dsa_review.detector.sources import dataset_of, require_images
from dsa_review.detector.tables import aligned, confident
from dsa_review.jobs.dispatch import UNWATCHED, Watch
from dsa_review.jobs.storage import read_json, read_table, write_json
from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.dataset import MERGED_DATASETS, Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.wording import counted, text_table
from dsa_review.project.advice import model_part, model_part_note, with_advised_answers
from dsa_review.project.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Mistakes:
    """Holds a model's errors at one confidence and IoU 0.5. Its boxes point into the evaluation's images."""

    confusion: Ints
    """[labelled class, predicted class]. The last row and column stand for "nothing there"."""
    false: Boxes
    """Predictions without a label of their class, the most confident first."""
    missed: Boxes
    """Labels without a prediction of their class."""
    cells: dict[tuple[int, int], Boxes]

    def behind(self, labelled: int, predicted: int) -> Boxes:
        """Return the predictions that a cell of `confusion` counts; for its last column, the labels."""
        return self.cells.get((labelled, predicted), Boxes.of())


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Holds a run's scores on a test split, with the labels and predictions behind them."""

    run: str
    source: DatasetChoice
    with_rules: bool
    scores: Scores
    truth: Dataset
    predictions: Dataset
    """With the same images and classes as `truth`."""
    confidence: float
    """The threshold that the validation split chose."""
    skipped_rules: tuple[str, ...]
    notes: tuple[str, ...]
    rules: tuple[str, ...] = ()
    """The rules that were applied, as sentences."""

    @property
    def title(self) -> str:
        rules = ", with the rules" if self.with_rules else ""
        return f"{self.run} on {counted(self.scores.images, 'test image')} of {self.source.title}{rules}"

    def describe(self) -> str:
        return f"{self.title}. In brackets, 95 % intervals.\n\n{text_table(self.table())}"

    def table(self) -> list[tuple[str, str, str, str]]:
        """Tabulate the scores by class, under a header row."""
        scores = self.scores
        rows = [("class", "labels", "AP@0.5", "AP@0.5:0.95")]
        rows += [
            (name, str(one.labels), str(one.ap50), str(one.ap50_95)) for name, one in scores.classes.items()
        ]
        rows.append(("mean", str(len(self.truth.boxes)), str(scores.map50), str(scores.map50_95)))
        return rows

    def summary(self) -> dict[str, object]:
        """Give the figures as plain data, for other programs."""

        def figures(name: str, at_50: Estimate, at_50_95: Estimate) -> dict[str, object]:
            return {
                f"{name}50": at_50.value,
                f"{name}50_interval": (at_50.low, at_50.high),
                f"{name}50_95": at_50_95.value,
                f"{name}50_95_interval": (at_50_95.low, at_50_95.high),
            }

        return {
            "run": self.run,
            "dataset": self.source.title,
            "with_rules": self.with_rules,
            "images": self.scores.images,
            **figures("map", self.scores.map50, self.scores.map50_95),
            "classes": {
                name: {"labels": one.labels, **figures("ap", one.ap50, one.ap50_95)}
                for name, one in self.scores.classes.items()
            },
            "confidence": self.confidence,
            "confusion": {"classes": self.truth.classes, "counts": self.mistakes().confusion.tolist()},
            "rules": self.rules,
            "skipped_rules": self.skipped_rules,
            "notes": self.notes,
        }

    def curves(self) -> dict[str, Floats]:
        """Give each class's precision at IoU 0.5, shape (len(RECALLS),)."""
        found = ranked(self.predictions.boxes)
        hit = match(found, self.truth.boxes)[0] >= 0
        return {
            name: precision_curve(hit[found.label == self.truth.classes.index(name)], scores.labels)
            for name, scores in self.scores.classes.items()
        }

    def mistakes(self, confidence: float | None = None) -> Mistakes:
        found = ranked(
            confident(self.predictions, self.confidence if confidence is None else confidence).boxes
        )
        truth, nothing = self.truth.boxes, len(self.truth.classes)
        right = match(found, truth)[0]
        false, missed = found[right < 0], truth[~np.isin(np.arange(len(truth)), right)]
        confused = match(false, missed, by_class=False)[0]
        unseen = missed[~np.isin(np.arange(len(missed)), confused)]
        counted_boxes = Boxes.concat([found[right >= 0], false, unseen])
        rows = np.concatenate(
            [found.label[right >= 0], np.append(missed.label, nothing)[confused], unseen.label]
        )
        columns = np.concatenate([found.label[right >= 0], false.label, np.full(len(unseen), nothing)])
        confusion, cells = np.zeros((nothing + 1, nothing + 1), np.int64), {}
        for row, column in set(zip(rows.tolist(), columns.tolist(), strict=True)):
            cells[row, column] = counted_boxes[(rows == row) & (columns == column)]
            confusion[row, column] = len(cells[row, column])
        return Mistakes(confusion, false, missed, cells)


def evaluate(
    snapshot: Snapshot,
    run: Run,
    source: DatasetChoice | None = None,
    with_rules: bool = False,
    device: str = "auto",
    watch: Watch = UNWATCHED,
) -> Evaluation:
    """Score a run on the test split of `source`, by default the dataset that it was trained on."""
    source = source or run.record.source
    test = dataset_of(snapshot, source).split("test")
    unseen = unseen_by(snapshot, run, test)
    require_images(snapshot, unseen, watch.progress)
    predictions = predictions_on(run, unseen, device, watch)
    skipped: tuple[str, ...] = ()
    if with_rules:
        predictions, skipped = with_rules_applied(snapshot, run, predictions, device, watch)
    truth, predictions = aligned(unseen, predictions)
    notes = ["The images are simulated."] if snapshot.contents.catalog.simulated else []
    if outdated_runs(snapshot, [run]):
        notes.append("The labels have changed since this run was trained.")
    if source.dataset in MERGED_DATASETS:
        advised = with_advised_answers(snapshot) if source.open_ties == "suggested" else snapshot
        notes += filter(None, [model_part_note(*model_part(advised)["test"])])
    if seen := len(test.images) - len(unseen.images):
        notes.append(f"Left out, since the run was trained or validated on them: {seen} test images.")
    if unjudged := len(unseen.images) - len(truth.images):
        notes.append(f"Left out, since the model could not judge them: {unjudged} test images.")
    if not len(truth.boxes):
        raise UserError(
            " ".join([f"The test split of '{source.title}' has no boxes to score against.", *notes])
        )
    scores = score(truth, [predictions])
    confidence = run.outcome.confidence
    rules = [
        sentence(rule)
        for rule in snapshot.settings.rules
        if with_rules and rule.enabled and not rule.needs_labelers
    ]
    with suppress(UserError):  # A project that cannot be written to can still be evaluated.
        write_json(run.files.evaluated, source)
    return Evaluation(
        run.name,
        source,
        with_rules,
        scores,
        truth,
        predictions,
        confidence,
        skipped,
        tuple(notes),
        tuple(rules),
    )


def last_evaluated(run: Run) -> DatasetChoice | None:
    """Find what the run was last scored against. Its predictions are kept, so scoring again is quick."""
    return read_json(run.files.evaluated, DatasetChoice) if run.files.evaluated.exists() else None


def unseen_by(snapshot: Snapshot, run: Run, test: Dataset) -> Dataset:
    """Leave out the images that the run trained on, and their copies: the split may have been drawn anew."""
    seen = () if run.record.added else read_table(run.files.labels, test.image_root).images
    marks = {mark for image in seen for mark in (image.key, image.digest) if mark}.union(run.record.also_seen)
    pictures = {
        one.picture or one.key for one in snapshot.images if not marks.isdisjoint((one.key, one.digest))
    }
    return test.select([(image.picture or image.key) not in pictures for image in test.images])
