import numpy as np
import pytest

from dsa_review.cli.main import run
from dsa_review.experiments.proposing import proposals_on
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes
from dsa_review.project.project import Project
from dsa_review.project.states import ImageState
from tests.support.shapes import write_shapes


def around(x, y):
    return x - 8, y - 8, x + 8, y + 8


def test_a_place_gets_one_proposal_and_the_lattice_settles_faint_ones():
    xy = np.mgrid[10:200:20, 10:200:20].reshape(2, -1).T.astype(float)
    failed = [(50, 50), (90, 90), (150, 150), (170, 30)]
    openness = np.array([0.4 if tuple(site) in failed else 1.0 for site in xy])
    lattice = Measurement(
        200, (0, 200), None, "square", 20.0, xy=xy, diameter=10 * openness, openness=openness
    )
    rows = [
        (around(50, 50), 0, 0.9),
        (around(51, 50), 0, 0.3),  # A repeat.
        (around(90, 90), 1, 0.7),
        (around(90, 90), 2, 0.4),  # Another class for the same place.
        (around(30, 130), 1, 0.3),  # A sound hole.
        (around(150, 150), 2, 0.01),  # All but passed over.
        (around(170, 30), 3, 0.9),  # Too open for its class.
    ]
    boxes, labels, scores = zip(*rows, strict=True)
    found = proposals_on(Boxes.of(boxes, 0, labels, score=scores), lattice, 0, {0: (0.3, 0.6), 3: (0, 0.05)})
    centres = map(tuple, ((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2).tolist())
    assert list(zip(centres, found.label.tolist(), found.score.round(2).tolist(), strict=True)) == [
        ((50, 50), 0, 0.9),
        ((90, 90), 1, 0.3),
        ((170, 30), 0, 0.3),
        ((150, 150), 2, 0.3),
    ]


@pytest.mark.slow
def test_a_batch_goes_from_bare_images_to_an_export_by_commands(trained, tmp_path, capsys):
    def command(name, *arguments):
        assert run([name, str(trained.folder), *map(str, arguments)], None) == 0
        return capsys.readouterr()

    before = len(trained.images)
    write_shapes(tmp_path / "new", 3, seed=77)
    command("update", "--images", tmp_path / "new", "--apply")
    assert "on 3 images" in command("propose", "first").out
    project = Project.open(trained.folder)
    first, *_ = waiting = project.queues["unreviewed"]
    assert (len(waiting), project.queues.final[first.image_index] > 0) == (3, True)
    command("done", first.image)
    exported = command("export", tmp_path / "out")
    assert f"on {before + 1} images" in exported.out and "2 images (2 proposed)" in exported.err
    command("undo")
    command("undo")
    assert (Project.open(trained.folder).queues.states == ImageState.UNLABELLED).sum() == 3
