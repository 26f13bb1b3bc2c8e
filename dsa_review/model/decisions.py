"""The expert's decisions. They name boxes by id, so they outlive any clustering of them."""

from typing import Literal

import msgspec

from dsa_review.model.boxes import Corners

DecisionKind = Literal["answer", "reject", "draw", "move", "group", "except", "dismiss", "note", "done"]
WITHOUT_EFFECT: tuple[DecisionKind, ...] = ("dismiss", "note", "done")
"""These change no box."""


class Decision(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One act of the expert on one image.

    answer: the cluster is a defect of class `label`.   reject: it is not a defect.
    draw: a new box at `box`, whose id is this decision's.   move: the box belongs at `box`.
    group: these boxes are one cluster.   except: rule `rule` leaves this box alone.
    dismiss: changes no label; it closes `item` or withdraws the decisions in `replaces`.
    note: the expert's `text` about the box.   done: the image's final boxes are complete.
    """

    id: int
    kind: DecisionKind
    image: str
    """The image's key."""
    box: Corners
    """The new corners for draw and move; otherwise where the cluster was, to show it if its boxes go."""
    boxes: tuple[int, ...] = ()
    clusters: int = 1
    """How many clusters `boxes` made up. More than one for a merged box."""
    label: str = ""
    class_key: str = ""
    """The key of the class `label`, by which the decision follows a rename."""
    firm: bool = False
    """The answer corrects a final box directly, so no rule may change that box."""
    rule: str = ""
    replaces: tuple[int, ...] = ()
    queue: str = ""
    """The queue that prompted the decision, if any."""
    item: int = 0
    """The item that it settles, if any."""
    by_model: bool = False
    """A model made it, and the expert accepted it with others. It gives way to whatever a person says."""
    prompted: bool = False
    """The expert gave the answer that a model suggested."""
    text: str = ""
    who: str = ""
    when: str = ""


def past_tense(decision: Decision) -> str:
    """What was done, to follow a name or "You"."""
    return {
        "answer": f"chose {decision.label}",
        "reject": "rejected it",
        "draw": "drew it",
        "move": "moved it",
        "group": "regrouped it",
        "except": "excepted it from a rule",
        "dismiss": "dismissed it",
        "note": "wrote a note",
        "done": "marked the image done",
    }[decision.kind]
