import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dsa_review.detector.evaluation import Evaluation
from dsa_review.detector.metrics import average_precisions, best_confidence, score
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.tables import aligned
from dsa_review.model.boxes import Boxes
from tests.support.shapes import scored, table

CLASSES = ("a", "b", "c")


def noisy(seed, images, per_image):
    """Crowded labels, and predictions with shifts, wrong classes, repeats and equal scores."""
    random, count = np.random.default_rng(seed), images * per_image
    start = random.uniform(0, 200, (count, 2))
    xyxy = np.hstack([start, start + random.uniform(15, 60, (count, 2))])
    truth = Boxes.of(xyxy, np.sort(random.integers(images, size=count)), random.integers(3, size=count))
    found = truth[np.sort(random.integers(count, size=2 * count))]
    wrong = random.random(len(found)) < 0.15
    return truth, found.with_columns(
        xyxy=found.xyxy + random.normal(0, 2, found.xyxy.shape),
        label=(found.label + wrong) % 3,
        score=random.random(len(found)).round(2),
    )


def coco_precisions(truth, found, images):
    def rows(boxes):
        for number, (image, label, (x1, y1, x2, y2)) in enumerate(
            zip(boxes.image, boxes.label, boxes.xyxy, strict=True)
        ):
            box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": 0}
            yield box | {
                "id": number + 1,
                "image_id": int(image),
                "category_id": int(label),
                "score": boxes.score[number],
            }

    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": label} for label in range(3)],
        "annotations": list(rows(truth)),
    }
    labels.createIndex()
    evaluator = COCOeval(labels, labels.loadRes(list(rows(found))), "bbox")
    evaluator.params.maxDets, evaluator.params.areaRng = [10_000], [[0, 1e10]]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][..., 0, 0]


def evaluation(truth, found, images=4):
    truth, found = table(truth, images, classes=CLASSES), table(found, images, classes=CLASSES)
    return Evaluation("run", DatasetChoice(), False, score(truth, [found]), truth, found, 0.5, (), ())


@pytest.mark.parametrize(("seed", "images", "per_image"), [(0, 20, 4), (1, 7, 30), (2, 2, 360)])
def test_agrees_with_pycocotools(seed, images, per_image):
    truth, found = noisy(seed, images, per_image)
    expected = coco_precisions(truth, found, images)
    result = evaluation(truth, found, images)
    assert [own.ap50.value for own in result.scores.classes.values()] == pytest.approx(
        expected[0].mean(axis=0)
    )
    assert result.scores.map50_95.value == pytest.approx(expected.mean())
    assert np.array(list(result.curves().values())) == pytest.approx(expected[0].T)


def test_a_resample_scores_as_its_images_would_if_repeated():
    truth, found = noisy(3, 6, 10)
    found = found.with_columns(score=np.random.default_rng(0).random(len(found)))
    drawn = np.repeat(np.arange(6), np.random.default_rng(0).multinomial(6, np.full(6, 1 / 6), 1)[0])

    def repeated(boxes):
        parts = [boxes[boxes.image == image] for image in drawn]
        return Boxes.concat([part.with_columns(image=part.image * 0 + new) for new, part in enumerate(parts)])

    expected = average_precisions(repeated(found), repeated(truth), 6, 3).at_50_95[0]
    assert average_precisions(found, truth, 6, 3, resamples=1).at_50_95[1] == pytest.approx(expected)


def test_intervals_narrow_with_more_images():
    few, many = (evaluation(*noisy(4, images, 4), images).scores.map50 for images in (10, 300))
    assert few.low < few.value < few.high
    assert many.high - many.low < (few.high - few.low) / 3


def test_a_class_without_labels_does_not_count_and_one_without_predictions_is_zero():
    truth = Boxes.of([(0, 0, 10, 10), (20, 0, 30, 10)], 0, [0, 1])
    result = evaluation(truth, Boxes.of([(0, 0, 10, 10), (50, 0, 60, 10)], 0, [0, 2], score=0.9))
    assert {name: own.ap50.value for name, own in result.scores.classes.items()} == {"a": 1, "b": 0}
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["map50"] == 0.5


def test_confusion_with_false_and_missed_boxes():
    at = [(30 * place, 0, 30 * place + 20, 20) for place in range(4)]
    truth = Boxes.of(at[:3], 0, [0, 1, 2])
    mistakes = evaluation(truth, Boxes.of(at, 0, [0, 0, 2, 1], score=[0.9, 0.7, 0.1, 0.8])).mistakes()
    assert mistakes.confusion.tolist() == [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0]]
    assert mistakes.false.xyxy[:, 0].tolist() == [90, 30]
    assert mistakes.missed.xyxy[:, 0].tolist() == [30, 60]
    assert [mistakes.behind(*cell).xyxy[:, 0].tolist() for cell in ((1, 0), (2, 3), (1, 1))] == [
        [30],
        [60],
        [],
    ]


def test_classes_are_matched_by_name_and_images_by_path():
    truth = table(Boxes.of([(0, 0, 9, 9)] * 2, [1, 2], [1, 0]), classes=("CP", "MH"))
    found = scored(table(Boxes.of([(0, 0, 9, 9)] * 2, [0, 1], [0, 1]), 2, classes=("MD", "mh")), 0.9)
    truth, found = aligned(truth, found)
    assert truth.classes == found.classes == ("CP", "MH", "MD")
    assert score(truth, [found]).classes.keys() == {"MH"}
    assert score(truth, [found]).map50.value == 1


def test_the_confidence_lies_midway_between_right_and_wrong_boxes():
    at = [(30 * place, 0, 30 * place + 20, 20) for place in range(4)]
    found = Boxes.of(at, score=[0.9, 0.7, 0.3, 0.01])
    assert best_confidence(found, Boxes.of(at[:2])) == pytest.approx(0.5, abs=0.02)
