"""Work goes to a labeler and comes back, and a whole project goes to another machine."""

import shutil

import pytest

from dsa_review.editing import edits
from dsa_review.exporting.hand_out import hand_out
from dsa_review.exporting.packing import open_or_unpack, pack, unpack
from dsa_review.importing.previews import read_newcomers
from dsa_review.importing.problems import all_problems
from dsa_review.importing.updates import apply_change
from dsa_review.model.errors import UserError
from dsa_review.project.contents import PROPOSALS
from dsa_review.project.states import ImageState
from tests.support.builders import labeler
from tests.support.lab import SLOTS, Lab, update, with_second_week


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "week 1", [f"p/{number}.png" for number in range(4)])


@pytest.fixture
def week(lab, tmp_path):
    return with_second_week(lab, tmp_path / "new")


@pytest.fixture
def project(lab, week):
    """A model has proposed one MH on each image of the second batch."""
    update(project := lab.create(), folders=[(week.root, None)])
    rows = [("MH", SLOTS[0], f"new/p/{number}.png") for number in range(4)]
    update(project, ready=[labeler(PROPOSALS, rows, (), [0.9] * 4)])
    return project


def test_what_comes_back_unchanged_is_no_independent_vote(project, week, tmp_path):
    apply_change(project, hand_out(project.snapshot(), tmp_path / "given"))
    assert sorted(file.suffix for file in (tmp_path / "given/new/p").iterdir()) == [".png"] * 4 + [".xml"] * 4
    for person in ("Ann", "Bob", "Cy"):
        shutil.copytree(tmp_path / "given", tmp_path / person)
        for number in (0, 1):  # Saved again by LabelImg. The other two are never opened.
            file = tmp_path / person / f"new/p/{number}.xml"
            text = file.read_text().replace("<annotation>", '<annotation verified="yes">')
            file.write_text(text.replace(">MH<", ">PCH<") if (person, number) == ("Cy", 1) else text)
    update(
        project, ready=read_newcomers(project.contents, [tmp_path / name for name in ("Ann", "Bob", "Cy")])
    )
    assert project.queues.states[:4].tolist() == [ImageState.DONE] * 2 + [ImageState.PROPOSED] * 2
    labels = week.labels(project)
    assert (labels[4], labels[5], 6 in labels) == ({0: "MH"}, {0: "PCH"}, False)
    assert [bool(project.image(image).final.model_made[0]) for image in (0, 1)] == [True, False]


def test_a_pack_opens_elsewhere_with_its_images_decisions_and_runs(project, lab, week, tmp_path):
    edits.mark_done(project, [0])
    (project.folder / "runs/one").mkdir(parents=True)
    (project.folder / "runs/one/best.pt").write_bytes(b"weights")
    before, file = week.exported(project), pack(project.snapshot(), tmp_path / "wafer")
    for folder in (lab.folder, week.folder):
        shutil.rmtree(folder)
    opened = open_or_unpack(file)
    assert (opened.folder, all_problems(opened.snapshot())) == (tmp_path / "wafer", [])
    assert (week.exported(opened), (opened.folder / "runs/one/best.pt").read_bytes()) == (before, b"weights")
    assert (update(opened), opened.undo().title) == ("", "Mark an image done")
    with pytest.raises(UserError, match="not empty"):
        unpack(file, opened.folder)


def test_a_cut_off_pack_leaves_nothing(project, tmp_path):
    file = pack(project.snapshot(), tmp_path / "wafer.dsapack")
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(UserError, match="damaged"):
        unpack(file)
    assert not (tmp_path / "wafer").exists()
