"""Turning an edit on one image into decisions that name box ids."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dsa_review.consensus.fusion import OPEN
from dsa_review.model.boxes import Corners
from dsa_review.model.decisions import Decision, DecisionKind
from dsa_review.model.errors import UserError
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot

VERDICTS: tuple[DecisionKind, ...] = ("answer", "reject")


class BoxRef(NamedTuple):
    """Names a cluster by the id of any box in it, or with `merged` the final box that it is part of."""

    image: int
    box_id: int
    merged: bool = True


class Editor:
    """Collects the decisions of one edit. Rows are those of the image's derivation.

    `stamp` holds fields that go on each decision.
    """

    def __init__(self, project: Project | Snapshot, image: int, **stamp: Any) -> None:
        self._image, self._settings, self.stamp = project.images[image], project.settings, stamp
        self._derivation = project.image(image)
        self.clusters = self._derivation.clusters
        self.decisions: list[Decision] = []

    def rows(self, ref: BoxRef) -> list[int]:
        row = self.clusters.row_of(ref.box_id)
        if row is None:
            raise UserError("That box is no longer in the project. Nothing was saved.")
        owner = self._derivation.after_rules.merged_into if ref.merged else self.clusters.part_of
        return np.flatnonzero(owner == owner[row]).tolist()

    def box_ids(self, rows: Sequence[int]) -> tuple[int, ...]:
        clusters = self.clusters
        imported = clusters.members.id[np.isin(clusters.cluster_of, rows)].tolist()
        return tuple(sorted(imported + [int(clusters.fused.id[row]) for row in rows if clusters.drawn[row]]))

    def made(self, rows: Sequence[int], kinds: Sequence[DecisionKind]) -> list[Decision]:
        """List the standing decisions of these kinds on these clusters."""
        placed_decisions = (
            placed for placed in self.clusters.placed_decisions if placed.decision.kind in kinds
        )
        return [placed.decision for placed in placed_decisions if not set(rows).isdisjoint(placed.clusters)]

    def earlier(self, rows: Sequence[int], kinds: Sequence[DecisionKind]) -> tuple[int, ...]:
        return tuple(decision.id for decision in self.made(rows, kinds))

    def add(self, kind: DecisionKind, rows: Sequence[int] = (), **fields: Any) -> int:
        if rows:
            x1, y1, x2, y2 = self.clusters.placed[rows[0]].tolist()
            fields = {"boxes": self.box_ids(rows), "box": (x1, y1, x2, y2)} | fields
        if label := fields.get("label"):
            fields["class_key"] = self._settings.class_key(label)
        number = secrets.randbits(62) + 1
        self.decisions.append(Decision(id=number, kind=kind, image=self._image.key, **self.stamp, **fields))
        return number

    def settle(self, rows: Sequence[int], label: str | None, firm: bool = False) -> None:
        """Give the clusters a class, or reject them. This also mends their flagged or stale decisions."""
        self._mend(rows)
        for row in rows:
            replaces = self.earlier([row], VERDICTS)
            if label is None:
                self.add("reject", [row], replaces=replaces)
            else:
                keeps_firm = firm or bool(self.clusters.firm[row])
                self.add("answer", [row], label=label, firm=keeps_firm, replaces=replaces)
        if firm and len(rows) > 1 and not self.clusters.moved[rows].all():
            # The rule that merged the pieces will no longer touch them, so hold the shape.
            self._hold(
                rows,
                self._derivation.after_rules.boxes.corners(self._derivation.after_rules.merged_into[rows[0]]),
            )

    def draw(self, box: Corners, label: str) -> int:
        corners = self._inside_image(box)
        number = self.add("draw", box=corners, label=label)
        self.add("answer", boxes=(number,), box=corners, label=label)
        return number

    def move(self, rows: Sequence[int], box: Corners) -> None:
        clusters, after_rules = self.clusters, self._derivation.after_rules
        self._hold(rows, self._inside_image(box))
        # Rules will leave it alone from now on, so it keeps the class that they gave it.
        label = int(after_rules.boxes.label[after_rules.merged_into[rows[0]]])
        if label != OPEN and label < clusters.evidence.class_count:
            for row in rows:
                if clusters.fused.label[row] != label:
                    self.add(
                        "answer",
                        [row],
                        label=clusters.evidence.names[label],
                        replaces=self.earlier([row], VERDICTS),
                    )

    def join(self, rows: Sequence[int]) -> None:
        rows = sorted(set(rows))
        if len(rows) < 2 or self.clusters.drawn[rows].any():
            raise UserError("Choose two clusters of the labelers' boxes to join.")
        self.add("group", rows, replaces=self.earlier(rows, ("group", "move", *VERDICTS)))
        labels = {made.label for made in self.made(rows, ("answer",))}
        if len(labels) == 1:
            self.add("answer", rows, label=labels.pop())

    def restore(self, rows: Sequence[int]) -> None:
        clusters, after_rules = self.clusters, self._derivation.after_rules
        for row in rows:
            if clusters.rejected[row] and not clusters.drawn[row]:
                self._mend([row])
                self.add("dismiss", [row], replaces=self.earlier([row], VERDICTS))
            elif clusters.rejected[row] or clusters.set_aside[row]:
                drawn_as = [made.label for made in self.made([row], ("draw",))]
                voted = int(clusters.voted[row])
                usable = voted != OPEN and voted < clusters.evidence.class_count
                label = voted if usable else int(self._derivation.suggestions(np.array([row]))[0][0])
                self.settle([row], drawn_as[0] if drawn_as else clusters.evidence.names[label])
            elif not after_rules.alive[merged_into := after_rules.merged_into[row]]:
                removals = [step.rule.id for step in after_rules.steps if merged_into in step.rows]
                if removals:
                    self.add("except", [row], rule=removals[-1])

    def _hold(self, rows: Sequence[int], box: Corners) -> None:
        self.add("move", rows, box=box, clusters=len(rows), replaces=self.earlier(rows, ("move",)))

    def _mend(self, rows: Sequence[int]) -> None:
        """Re-issue stale or flagged decisions against the current clusters."""
        moved = False
        for placed in reversed(self.clusters.placed_decisions):
            old = placed.decision
            if placed.state == "applied" or set(rows).isdisjoint(placed.clusters):
                continue
            if old.kind in VERDICTS:
                for row in set(placed.clusters) - set(rows):
                    self.add(old.kind, [row], label=old.label, firm=old.firm, replaces=(old.id,))
            elif old.kind == "move":
                if not moved:  # Of two that contradict, the later stands.
                    self._hold(placed.clusters, old.box)
                moved = True
            else:
                for row in placed.clusters:
                    self.add(old.kind, [row], rule=old.rule, replaces=(old.id,))

    def _inside_image(self, box: Corners) -> Corners:
        if not np.isfinite(box).all():
            raise UserError("A box needs four numbers.")
        (x1, x2), (y1, y2) = (
            sorted(float(min(max(edge, 0), size)) for edge in box[axis::2])
            for axis, size in enumerate((self._image.width, self._image.height))
        )
        if min(x2 - x1, y2 - y1) < 1:
            raise UserError("A box must cover at least one pixel of the image.")
        return x1, y1, x2, y2
