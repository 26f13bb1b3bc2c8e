"""A project of one image, from boxes written out by hand."""

from dsa_review.consensus.settings import Settings
from dsa_review.model.boxes import Boxes
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from tests.support.label_sets import LabelSet


def drawn(classes, rules=(), **by_labeler):
    """Each labeler's boxes are (class, corners) pairs."""
    labelers = []
    for name, marks in by_labeler.items():
        names = tuple(dict.fromkeys(label for label, _ in marks))
        boxes = Boxes.of([box for _, box in marks], 0, [names.index(label) for label, _ in marks])
        labelers.append(Labeler(name, ("a.png",), names, boxes))
    settings = Settings(classes=classes, rules=tuple(rules))
    return LabelSet((ImageInfo("a.png", 1000, 1000),), tuple(labelers), settings, {}).snapshot()


def id_at(snapshot, box):
    boxes = snapshot.evidence.boxes
    return int(boxes.id[(boxes.xyxy == box).all(axis=1)][0])
