"""Hypothesis strategies for crowded little projects, where boxes often meet."""

from hypothesis import strategies as st

from dsa_review.consensus.rules import kinds
from tests.support.builders import CLASSES, labeler

IMAGES = ("a/1.png", "a/2.png", "b/1.png")


def boxes(step=5, places=10, sizes=8):
    corner, side = st.integers(0, places), st.integers(1, sizes)
    return st.builds(
        lambda x, y, w, h: tuple(step * v for v in (x, y, x + w, y + h)), corner, corner, side, side
    )


def drawings(names="ABC", classes=(*CLASSES, "MD"), most=8, images=IMAGES):
    """Each labeler's rows, for `labelers`."""
    row = st.tuples(st.sampled_from(classes), boxes(), st.sampled_from(images))
    return st.fixed_dictionaries({name: st.lists(row, min_size=1, max_size=most) for name in names})


def labelers(drawn, images=IMAGES):
    return {name: labeler(name, rows, seen=images) for name, rows in drawn.items()}


methods = st.sampled_from(["matched", "paper"])
_name = st.sampled_from(CLASSES)
_names = st.lists(_name, min_size=1, max_size=3, unique=True).map(tuple)
rules = st.one_of(
    st.builds(kinds.RemoveInside, classes=_names, containers=_names, share=st.sampled_from([0.2, 0.5, 1.0])),
    st.builds(kinds.Merge, classes=_names, within=st.sampled_from([None, 0.0, 6.0]), min_iou=st.just(0.0001)),
    st.builds(kinds.Rename, classes=_names, to=_name),
    st.builds(kinds.ReclassifyBySize, classes=_names, size=st.just(400.0), larger=_name, otherwise=_name),
    st.builds(kinds.RemoveBySize, classes=_names, size=st.sampled_from([150.0, 900.0])),
    st.builds(kinds.RemoveBySupport, classes=_names),
)
