import numpy as np
from ensemble_boxes import weighted_boxes_fusion
from hypothesis import given
from hypothesis import strategies as st

from dsa_review.consensus.rules.predictions import apply_to_predictions
from dsa_review.model.boxes import Boxes
from dsa_review.project.items import items_of
from dsa_review.project.queues import Queues
from tests.support import strategies
from tests.support.builders import PAPER_RULES, combined, final, listed, snapshot_of
from tests.support.strategies import drawings, labelers, methods


@given(drawings("ABCDE"), methods, st.randoms())
def test_the_order_of_labelers_and_rows_changes_nothing(drawn, method, random):
    shuffled = {name: random.sample(drawn[name], len(drawn[name])) for name in random.sample(list(drawn), 5)}
    one, other = (snapshot_of(labelers(rows), method=method, rules=PAPER_RULES) for rows in (drawn, shuffled))
    assert (final(one), combined(one)) == (final(other), combined(other))
    assert Queues(one).by_kind == Queues(other).by_kind


@given(drawings(), methods)
def test_every_box_is_in_exactly_one_cluster(drawn, method):
    clusters = snapshot_of(labelers(drawn), method=method).clusters
    members = clusters.members
    assert len(set(members.id.tolist())) == len(clusters.cluster_of) == sum(map(len, drawn.values()))
    assert set(clusters.cluster_of.tolist()) == set(range(len(clusters)))
    assert (clusters.fused.image[clusters.cluster_of] == members.image).all()
    assert method == "paper" or clusters.support.sum() == len(members)


@given(
    drawings(images=["a/1.png"]), methods, st.fixed_dictionaries({name: st.floats(0.1, 9) for name in "ABC"})
)
def test_the_fused_box_is_that_of_ensemble_boxes(drawn, method, weights):
    clusters = snapshot_of(labelers(drawn), method=method, weights=weights).clusters
    for row in range(len(clusters)):
        members = clusters.members[clusters.cluster_of == row]
        ones = np.ones((len(members), 1))
        own = [weights["ABC"[number]] for number in members.labeler]
        fused, _, _ = weighted_boxes_fusion(
            members.xyxy[:, None] / 1000, ones, ones, weights=own, iou_thr=-0.5
        )
        np.testing.assert_allclose(fused * 1000, [clusters.fused.xyxy[row]], atol=1e-3)


@given(drawings(), methods)
def test_the_papers_rules_twice_equal_once(drawn, method):
    once = snapshot_of(labelers(drawn), method=method, rules=PAPER_RULES)
    assert final(snapshot_of(labelers(drawn), method=method, rules=PAPER_RULES * 2)) == final(once)
    boxes, names = once.whole.final, once.evidence.names
    again = apply_to_predictions(
        boxes.with_columns(score=np.ones(len(boxes))), names, once.images, PAPER_RULES, 0
    )
    assert listed(again, names) == final(once)


@given(drawings("ABCDE"), methods, st.lists(strategies.rules, max_size=3))
def test_one_image_at_a_time_equals_the_whole_project(drawn, method, rules):
    project = snapshot_of(labelers(drawn), method=method, rules=(*PAPER_RULES, *rules))
    parts = [project.image(image) for image in range(len(project.images))]
    np.testing.assert_array_equal(Boxes.concat([part.final for part in parts]).xyxy, project.whole.final.xyxy)
    assert listed(Boxes.concat([part.combined for part in parts]), project.evidence.names) == combined(
        project
    )

    def questions(derivations):
        found = (item for derivation in derivations for item in items_of(derivation, project.images))
        return sorted((item.kind, item.id, item.suggestion, item.priority) for item in found)

    assert questions(parts) == questions([project.whole])
