"""Where each decision falls among today's clusters, and whether it still fits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.decisions import WITHOUT_EFFECT, Decision
from dsa_review.model.geometry import iou
from dsa_review.model.names import name_key

State = Literal["applied", "flagged", "stale"]


@dataclass(slots=True)
class PlacedDecision:
    """Pairs a decision with the clusters that hold its boxes today, and says whether it still fits."""

    decision: Decision
    image: int
    rows: list[int]
    """The boxes that it names and that still exist."""
    clusters: Sequence[int] = ()
    state: State = "applied"
    reason: str = ""

    def mark(self, state: State, reason: str) -> None:
        if self.state != "stale":
            self.state, self.reason = state, reason


def find_boxes(decisions: Sequence[tuple[int, Decision]], ids: Ints) -> list[PlacedDecision]:
    """Find the rows of `ids` that each (image, decision) names, for those that bear on labels."""
    bearing = [(image, decision) for image, decision in decisions if decision.kind not in WITHOUT_EFFECT]
    if not bearing:
        return []
    named = [(decision.id,) if decision.kind == "draw" else decision.boxes for _, decision in bearing]
    wanted = np.array([box for boxes in named for box in boxes], np.int64)
    present = np.flatnonzero(np.isin(ids, wanted))
    row_of = dict(zip(ids[present].tolist(), present.tolist(), strict=True))
    rows = (row_of.get(box) for box in wanted.tolist())
    found = (
        PlacedDecision(decision, image, [row for row in islice(rows, len(boxes)) if row is not None])
        for (image, decision), boxes in zip(bearing, named, strict=True)
    )
    # A rejection whose boxes are gone leaves nothing to ask. It applies again if they come back.
    return [one for one in found if one.rows or one.decision.kind in ("answer", "move")]


def regrouped(root: Ints, boxes: Boxes, placed_decisions: Sequence[PlacedDecision]) -> Ints:
    """The clustering after the expert's splits and joins. `root` is a row of each box's cluster."""
    groups = [placed.rows for placed in placed_decisions if placed.decision.kind == "group" and placed.rows]
    if not groups:
        return root
    result = root.copy()
    named = np.array([row for rows in groups for row in rows])
    result[named] = [min(rows) for rows in groups for _ in rows]
    # A box that arrived since goes with the named box of its cluster that it fits best.
    for row in np.setdiff1d(np.flatnonzero(np.isin(root, root[named])), named):
        mates = named[root[named] == root[row]]
        result[row] = result[mates[iou(boxes.xyxy[mates], boxes.xyxy[row]).argmax()]]
    return result


def judge(placed_decisions: list[PlacedDecision], cluster: Ints, classes: Sequence[str]) -> None:
    """Set each decision's clusters and state. Drop a model's that no longer fit, or that meet a person's."""
    if not placed_decisions:
        return
    members = np.bincount(cluster)
    class_keys = {name_key(name) for name in classes}
    rivals: defaultdict[tuple[str, int], list[PlacedDecision]] = defaultdict(list)
    for placed in placed_decisions:
        decision = placed.decision
        placed.clusters = sorted({int(cluster[row]) for row in placed.rows})
        held = sum(int(members[number]) for number in placed.clusters)
        if not placed.rows:
            placed.mark("stale", "The boxes that it was about are gone.")
        elif decision.kind == "answer" and name_key(decision.label) not in class_keys:
            placed.mark("stale", f"{decision.label} is no longer a class.")
        elif decision.kind == "draw":
            continue
        elif held > len(placed.rows) or len(placed.clusters) < min(decision.clusters, len(placed.rows)):
            placed.mark("flagged", "Its cluster has gained boxes since.")
        elif len(placed.rows) < len(decision.boxes) or len(placed.clusters) > decision.clusters:
            placed.mark("flagged", "Its cluster has lost boxes since.")
        if decision.kind in ("answer", "reject", "move"):
            for number in placed.clusters:
                rivals["place" if decision.kind == "move" else "verdict", number].append(placed)
    for (aspect, _), everyone in rivals.items():
        together = [one for one in everyone if not one.decision.by_model] or everyone
        for placed in (one for one in everyone if one not in together):
            placed.mark("stale", "A person has decided it.")
        said = {one.decision.box if aspect == "place" else name_key(one.decision.label) for one in together}
        if len(said) > 1:
            for placed in together:
                placed.mark("stale", "It now contradicts another decision on the same cluster.")
    placed_decisions[:] = [
        one for one in placed_decisions if one.state == "applied" or not one.decision.by_model
    ]
