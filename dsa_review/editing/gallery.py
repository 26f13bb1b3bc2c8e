"""Sheets of crops: a queue, a class or any list of boxes, and the decisions that settle many at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.fusion import OPEN
from dsa_review.editing import edits
from dsa_review.editing.arranging import Arrangement, drawn_by
from dsa_review.editing.editor import VERDICTS, BoxRef, Editor
from dsa_review.model.boxes import NOBODY, Boxes, Corners, Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.geometry import area, iou, pairs_between
from dsa_review.model.names import name_key
from dsa_review.project.items import JOIN, REJECT, TITLES, Item, Listing
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot

AS_SHOWN = None
"""As an answer: each item's own suggestion, or each box's own class."""
_SAME_DEFECT_IOU = 0.2
"""Well below the 0.5 of scoring: a prediction that only fits its label badly must not be drawn too."""


class Crop(NamedTuple):
    """Describes one tile of the gallery."""

    file: Path
    box: Corners
    caption: str
    detail: str = ""
    hint: str = ""
    """More than fits under the picture."""
    verdict: str = ""
    """What the expert has said of it: a class or REJECT."""
    label: str | None = ""
    """The class whose colour outlines it. None for an open question."""


class CropPlace(NamedTuple):
    """Says where a crop's box is, and which item asks about it."""

    image: int
    box: Corners
    box_id: int
    item: Item | None = None


class QueueSheet:
    """Shows a queue as it stands. A decided item leaves it, so make a new sheet after each change."""

    def __init__(self, project: Project, kind: Listing, items: Sequence[Item] | None = None) -> None:
        self._project = project
        self.title, self.kind = TITLES[kind], kind
        self._snapshot, self._items = (
            project.snapshot(),
            list(project.queues[kind] if items is None else items),
        )

        self.as_shown = f"Accept all {len(self):,}" if kind == "sure" else "Take the suggestions"
        """What the answer AS_SHOWN means here."""

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, row: int) -> Crop:
        item = self._items[row]
        suggestion = {REJECT: "Not a defect", JOIN: "Join"}.get(item.suggestion, item.suggestion)
        votes = ", ".join(f"{labeler}: {said}" for labeler, said in item.votes.items())
        detail = votes if item.kind not in ("false", "misclassified") else f"labelled {item.label}"
        hint = "\n".join(filter(None, (item.image, votes, item.note)))
        return Crop(
            self._snapshot.image_file(item.image_index),
            item.box,
            f"{suggestion}, {100 * min(item.chance, 0.99):.0f} %" if item.advised else f"{suggestion}?",
            detail or ("nobody drew it" if item.kind == "missed" else item.image),
            hint,
            label=None,
        )

    def arranged(self, arrangement: Arrangement) -> QueueSheet:
        """Filter and sort the items. An item's class is its suggestion."""
        items, names = self._items, (*self._snapshot.classes, REJECT, JOIN)
        boxes = Boxes.of(
            [item.box for item in items],
            [item.image_index for item in items],
            [names.index(item.suggestion) for item in items],
            score=[item.chance for item in items],
        )
        rows = arrangement.rows(self._snapshot, boxes, names, lambda: [tuple(item.votes) for item in items])
        return QueueSheet(self._project, self.kind, [items[row] for row in rows.tolist()])

    def place(self, row: int) -> CropPlace:
        item = self._items[row]
        return CropPlace(item.image_index, item.box, item.box_id, item)

    def decisions(
        self, snapshot: Snapshot, rows: Sequence[int], answer: str | None, progress: Progress = no_progress
    ) -> list[Decision]:
        items = [self._items[row] for row in rows]
        if self.kind == "sure" and answer is AS_SHOWN:
            return edits.accepted(snapshot, items, progress)
        return edits.decisions_for(snapshot, [(item, answer or item.suggestion) for item in items], progress)


@dataclass(frozen=True, eq=False)
class BoxList:
    """Names any list of boxes for the gallery."""

    title: str
    boxes: Boxes
    """`image` points into the project's images. `id` is 0 for a box that is not one of the project's."""
    names: Sequence[str]
    labelled: Ints | None = None
    """Only where a model prompted the list: the class of the label at each box, or OPEN.

    Decisions then count as an audit's do, so the report can tell which test labels a model has swayed.
    """
    notes: Sequence[str] = ()
    """For each box or for none: a line to show under its crop."""

    def arranged(self, snapshot: Snapshot, arrangement: Arrangement) -> BoxList:
        rows = arrangement.rows(snapshot, self.boxes, self.names, partial(drawn_by, snapshot, self.boxes))
        labelled = None if self.labelled is None else self.labelled[rows]
        notes = [self.notes[row] for row in rows.tolist()] if self.notes else ()
        if arrangement.sort_by == "openness" and not notes:
            openness = snapshot.measurements.held_by(self.boxes[rows]).openness.tolist()
            notes = ["no site" if np.isnan(one) else f"{100 * one:.0f} % open" for one in openness]
        return BoxList(self.title, self.boxes[rows], self.names, labelled, notes)


class BoxSheet:
    """Shows a fixed list. A decided box keeps its place and shows the verdict, so the grid never jumps."""

    def __init__(self, project: Project, listed: BoxList) -> None:
        self.title, self.listed = listed.title, listed
        self.are_predictions = not listed.boxes.id.any()
        self.as_shown = "The model is right" if self.are_predictions else "The label is right"
        self._project, self._boxes = project, listed.boxes
        self._images, self._labelers = project.images, project.evidence.labelers

    def __len__(self) -> int:
        return len(self._boxes)

    def __getitem__(self, row: int) -> Crop:
        boxes, path = self._boxes, self._images[self._boxes.image[row]].path
        verdict = self._verdict(row)
        caption = self._name(row) or ("Rejected" if verdict == REJECT else "Open tie")
        if boxes.labeler[row] >= 0:
            caption += f" by {self._labelers[boxes.labeler[row]]}"
        if not np.isnan(score := boxes.score[row]):
            caption += f", model {score:.2f}"
        box = boxes.corners(row)
        size = f"{box[2] - box[0]:.0f} × {box[3] - box[1]:.0f} px"
        detail = (self.listed.notes[row] if self.listed.notes else "") or path
        if self.listed.labelled is not None and not boxes.id[row]:
            label = self.listed.labelled[row]
            detail = "no label here" if label == OPEN else f"labelled {self.listed.names[label]}"
        file = self._images[boxes.image[row]].file_in(self._project.image_root)
        return Crop(
            file,
            box,
            caption,
            detail,
            "\n".join(dict.fromkeys((caption, path, size, detail))),
            verdict,
            self._name(row),
        )

    def place(self, row: int) -> CropPlace:
        return CropPlace(int(self._boxes.image[row]), self._boxes.corners(row), int(self._boxes.id[row]))

    def decisions(
        self, snapshot: Snapshot, rows: Sequence[int], answer: str | None, progress: Progress = no_progress
    ) -> list[Decision]:
        made: list[Decision] = []
        ordered = sorted(rows, key=self._boxes.image.__getitem__)
        done = 0
        for image, on_image in groupby(ordered, key=self._boxes.image.__getitem__):
            progress("Deciding", done, len(rows))
            editor, derivation = Editor(snapshot, int(image)), snapshot.image(int(image))
            settled: set[int] = set()
            for row in on_image:
                self._settle(editor, derivation, row, self._label(snapshot, row, answer), settled)
                done += 1
            made += editor.decisions
        return made

    def _settle(
        self, editor: Editor, derivation: Derivation, row: int, label: str | None, settled: set[int]
    ) -> None:
        image, box, box_id, _ = self.place(row)
        box_id = box_id or _label_under(derivation, box)
        queue = "false" if label is None else "misclassified" if box_id else "missed"
        editor.stamp = {"item": self._key(row), "queue": "" if self.listed.labelled is None else queue}
        if not box_id or (label is None and not self._boxes.id[row] and not self._drew(row, box_id)):
            # That a prediction is false says nothing of a person's label under it.
            editor.add("dismiss", box=box, label=label or "")
            if label is not None and not _is_drawn(editor, box):
                editor.draw(box, label)
        elif settled.isdisjoint(clusters := editor.rows(BoxRef(image, box_id))):
            settled.update(clusters)
            now = int(derivation.after_rules.boxes.label[derivation.after_rules.merged_into[clusters[0]]])
            # Only a correction outranks the rules. Confirming a box must not freeze it.
            corrects = now != OPEN and derivation.clusters.evidence.names[now] != label
            editor.settle(clusters, label, firm=corrects and label is not None)

    def _label(self, snapshot: Snapshot, row: int, answer: str | None) -> str | None:
        if answer == REJECT:
            return None
        wanted = answer or self._name(row)
        for name in snapshot.settings.classes:
            if name_key(name) == name_key(wanted):
                return name
        raise UserError(
            f"{wanted or 'An open tie'} is not a class. Choose one by its digit. Nothing was saved."
        )

    def _name(self, row: int) -> str:
        return "" if self._boxes.label[row] == OPEN else self.listed.names[self._boxes.label[row]]

    def _key(self, row: int) -> int:
        """Marks the decisions on a box that has no id, such as a prediction."""
        return xxhash.xxh3_64_intdigest(np.round(self._boxes.xyxy[row], 1).tobytes()) >> 1

    def _verdict(self, row: int) -> str:
        box_id, key = int(self._boxes.id[row]), self._key(row)
        for made in reversed(self._made_on_image(row)):
            if (not box_id and made.item == key) or (made.kind in VERDICTS and box_id in made.boxes):
                return made.label or REJECT
        return ""

    def _drew(self, row: int, box_id: int) -> bool:
        """Whether that box is this very prediction, taken earlier."""
        return any((made.id, made.item) == (box_id, self._key(row)) for made in self._made_on_image(row))

    def _made_on_image(self, row: int) -> tuple[Decision, ...]:
        return self._project.snapshot().decisions.get(int(self._boxes.image[row]), ())


Sheet = QueueSheet | BoxSheet


def final_boxes_of(snapshot: Snapshot, name: str | None) -> BoxList:
    """List the final boxes of a class, or all, the largest first: the odd ones gather at either end."""
    final = snapshot.whole.final
    boxes = final if name is None else final[final.label == snapshot.evidence.label_of(name)]
    boxes = boxes[np.argsort(-area(boxes.xyxy), kind="stable")]
    return BoxList("All final boxes" if name is None else f"Class {name}", boxes, snapshot.evidence.names)


def expert_decisions(snapshot: Snapshot) -> BoxList:
    """List the boxes that the expert answered, rejected or wrote a note on, the latest first.

    A rejected box has the label OPEN.
    """
    rows: list[tuple[str, Corners, int, int, int, str]] = []
    for image, made in snapshot.decisions.items():
        own = [one for one in made if one.kind in (*VERDICTS, "note") and one.boxes and not one.by_model]
        if not own:
            continue
        derivation, notes, times = snapshot.image(image), defaultdict[int, str](str), {}
        clusters, after_rules = derivation.clusters, derivation.after_rules
        for one in own:
            if (row := clusters.row_of(one.boxes[0])) is not None:
                row = int(after_rules.merged_into[row])
                notes[row], times[row] = one.text or notes[row], one.when
        for row, when in times.items():
            label = OPEN if clusters.rejected[row] else int(after_rules.boxes.label[row])
            rows.append(
                (when, after_rules.boxes.corners(row), image, label, int(clusters.fused.id[row]), notes[row])
            )
    _, xyxy, images, labels, ids, texts = zip(*sorted(rows, reverse=True), strict=True) if rows else ((),) * 6
    return BoxList(
        "Your decisions", Boxes.of(xyxy, images, labels, id=ids), snapshot.evidence.names, notes=texts
    )


def on_project_images(project: Project, boxes: Boxes, owner: Dataset) -> Boxes:
    """Boxes that point into `owner`'s images, numbered as the project's."""
    places = np.array([project.index_of.get(image.path, -1) for image in owner.images], np.int64)
    boxes = boxes.with_columns(image=places[boxes.image])
    return boxes[boxes.image >= 0]


def judged_by_model(project: Project, title: str, boxes: Boxes, truth: Dataset) -> BoxList:
    """List a model's predictions, or the labels that it missed. `boxes` point into `truth`."""
    boxes, labels = (on_project_images(project, table, truth) for table in (boxes, truth.boxes))
    own, other = pairs_between(boxes.xyxy, boxes.image, labels.xyxy, labels.image)
    overlap = iou(boxes.xyxy[own], labels.xyxy[other])
    best_last = np.argsort(overlap)[np.count_nonzero(overlap < _SAME_DEFECT_IOU) :]
    labelled = np.full(len(boxes), OPEN)
    labelled[own[best_last]] = labels.label[other[best_last]]
    boxes = boxes.with_columns(
        id=np.where(boxes.model_made, 0, boxes.id), labeler=np.full(len(boxes), NOBODY)
    )
    return BoxList(title, boxes, truth.classes, labelled)


def act_title(answer: str | None, count: int) -> str:
    what = "Confirm" if answer is AS_SHOWN else "Reject" if answer == REJECT else f"Answer {answer} for"
    return f"{what} {count:,} in the gallery"


def _is_drawn(editor: Editor, box: Corners) -> bool:
    """Whether this very act has already drawn the defect, from another prediction of it."""
    drawn = np.array([made.box for made in editor.decisions if made.kind == "draw"]).reshape(-1, 4)
    return bool((iou(drawn, np.array(box)) >= _SAME_DEFECT_IOU).any())


def _label_under(derivation: Derivation, box: Corners) -> int:
    """The id of the label or open tie that marks the same defect, or 0. It must not be drawn twice."""
    rows = np.flatnonzero(derivation.after_rules.alive | derivation.ties)
    overlap = iou(derivation.after_rules.boxes.xyxy[rows], np.array(box))
    found = len(rows) and overlap.max() >= _SAME_DEFECT_IOU
    return int(derivation.after_rules.boxes.id[rows[overlap.argmax()]]) if found else 0
