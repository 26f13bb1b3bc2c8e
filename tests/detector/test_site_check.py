import numpy as np
import pytest

from dsa_review.detector.site_check import choose_limits
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes

SITES = np.c_[np.arange(60) * 20 + 10.0, np.full(60, 10.0)]
CLOSED, SOUND = np.arange(20), np.arange(20, 60)
MEASURED = Measurement(1200, (0, 100), None, "square", 20, xy=SITES, openness=(np.arange(60) >= 20) * 1.0)


def on(sites, label, score=np.nan, down=0):
    centres = SITES[sites] + (0, down)
    return Boxes.of(np.hstack([centres - 8, centres + 8]), 0, label, score=score)


def test_a_box_without_a_failed_site_is_doubted_only_for_a_class_that_lies_on_them():
    truth = Boxes.concat([on(CLOSED, 0), on(SOUND[:20], 1)])
    false = [on(SOUND[-1:], 0, 0.8), on(CLOSED[:1], 0, 0.8, down=50)]
    bare = Boxes.of([(0, 30, 70, 100)], score=0.1)
    found = Boxes.concat([on(CLOSED, 0, 0.6), on(SOUND[:20], 1, 0.6), *false, bare])
    limits, after = choose_limits(found, truth, [MEASURED], 3)
    assert limits == (0.7, None, None)
    assert after.score == pytest.approx([0.6] * 40 + [0.2] * 2 + [0.1])


def test_the_check_stays_off_where_it_would_cost_true_boxes():
    labelled = [*CLOSED, SOUND[0]]
    found = Boxes.concat([on(labelled, 0, 0.6), on([0] * 10, 0, 0.3)])
    assert choose_limits(found, on(labelled, 0), [MEASURED], 1)[0] == (None,)
