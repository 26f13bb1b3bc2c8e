"""The learning itself, on small simulated wafers and on drawn shapes."""

from dataclasses import replace

import numpy as np
import pytest

from dsa_review.consensus.settings import Settings
from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.wafer import write_images
from dsa_review.editing import edits
from dsa_review.examining.examine import examine
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import read_image_folder
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.project.items import REJECT
from dsa_review.project.states import ImageState
from tests.support.label_sets import final_errors, wafer
from tests.support.shapes import labeler, shapes_project

pytestmark = pytest.mark.slow
IMAGES, SEED = 24, 5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_images(plan_wafer(IMAGES, SEED), root := tmp_path_factory.mktemp("wafer"))
    return read_image_folder(root)


def test_accepting_removes_errors_and_teaches_nothing(folder, tmp_path):
    labels = wafer(IMAGES, SEED)
    project = create_project(tmp_path, folder, labels.labelers, labels.settings)
    before, first = final_errors(labels, project.snapshot()), examine(project.snapshot())
    project.store_examination(first)
    assert all(item.advised for kind in ("tie", "lone") for item in project.queues[kind])
    assert " % open; the agreed " in project.queues["lone"][0].note
    assert edits.accept(project)
    assert final_errors(labels, project.snapshot()) < before
    assert examine(project.snapshot()) == first


def test_without_labelers_it_proposes_the_odd_sites_and_learns_their_classes(folder, tmp_path):
    labels = wafer(IMAGES, SEED)
    project = create_project(tmp_path, folder, [], Settings(classes=labels.settings.classes))
    project.store_examination(examine(project.snapshot()))
    proposed = list(project.queues["missed"])
    truths = [labels.expert(item.image, item.box) or REJECT for item in proposed]
    assert len(proposed) == pytest.approx(sum(map(len, labels.truth.values())), rel=0.1)
    assert truths.count(REJECT) <= 3
    assert not project.queues.sure()

    edits.decide(project, list(zip(proposed, truths, strict=True))[::2])
    project.store_examination(examine(project.snapshot()))
    untouched = project.queues.states == ImageState.UNLABELLED
    right = [item.suggestion == labels.expert(item.image, item.box) for item in edits.accept(project)]
    assert len(right) > len(proposed) / 5
    assert np.mean(right) > 0.9
    assert (project.queues.states[untouched] <= ImageState.PROPOSED).all()


def test_without_a_lattice_it_finds_what_all_labelers_got_wrong(tmp_path):
    def labelers(paths, truth):
        label = truth.label.copy()
        label[2] = 1 - label[2]
        drawn = truth.with_columns(label=label)[1:]
        return [labeler("A", paths, Boxes.concat([drawn, Boxes.of([(0, 0, 14, 14)], 2)]))]

    project = shapes_project(tmp_path, 60, labelers)
    project.image_file(59).unlink()
    project.store_examination(result := examine(project.snapshot()))
    assert [project.queues[kind][0].image_index for kind in ("missed", "misclassified", "false")] == [0, 1, 2]
    assert "Passed over 1 image" in result.notes[-1]


def test_a_rare_class_is_left_to_the_votes(folder, tmp_path):
    labels, sound_hole = wafer(IMAGES, SEED), (490, 490, 510, 510)
    rare = [
        replace(labeler(name, (folder.images[0].path,), Boxes.of([sound_hole])), class_names=("dent",))
        for name in "DE"
    ]
    settings = Settings(classes=(*labels.settings.classes, "dent"), rules=labels.settings.rules)
    project = create_project(tmp_path, folder, [*labels.labelers, *rare], settings)
    project.store_examination(result := examine(project.snapshot()))
    assert "dent: only 1 agreed box" in result.notes[-1]
    assert not [
        item for item in project.queues.sure() if item.box == sound_hole and item.suggestion != "dent"
    ]


def test_no_readable_image_is_an_error(tmp_path):
    project = shapes_project(tmp_path, 4)
    project.image_root.rename(tmp_path / "gone")
    with pytest.raises(UserError, match="No image could be read"):
        examine(project.snapshot())
