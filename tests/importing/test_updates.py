import shutil
from collections import Counter

import pytest
from PIL import Image

from dsa_review.demo.project import open_demo
from dsa_review.editing import edits
from dsa_review.exporting.datasets import Unsettled, build_dataset
from dsa_review.exporting.export import export
from dsa_review.importing.class_plan import renaming
from dsa_review.importing.problems import all_problems
from dsa_review.importing.splitting import assign_splits
from dsa_review.importing.updates import apply_change, plan_change, plan_locate
from dsa_review.model.errors import UserError
from dsa_review.model.images import ImageInfo
from dsa_review.project.items import REJECT
from dsa_review.project.project import Project
from tests.support.builders import IMAGE, final, labeler, listed, review_of

BOX = (100, 100, 120, 120)


@pytest.fixture
def decided(tmp_path):
    project = review_of(tmp_path, {"A": [("MH", BOX)], "B": [("PCH", BOX)]})
    edits.decide(project, [(project.queues["tie"][0], "CP")])
    return project


def change(project, **what):
    planned = plan_change(project.snapshot(), **what)
    apply_change(project, planned)
    return " ".join(planned.lines)


def test_a_further_labeler_flags_the_decision_and_it_stays_applied(decided):
    assert "1 will be flagged" in change(decided, ready=[labeler("C", [("MH", BOX)])])
    (flagged,) = Project.open(decided.folder).queues["flagged"]
    assert (final(decided), flagged.suggestion) == ([("CP", BOX)], "CP")
    assert len(build_dataset(decided.snapshot()).boxes) == 1
    edits.decide(decided, [(flagged, flagged.suggestion)])
    assert not decided.queues["flagged"]


def test_a_decision_whose_boxes_are_gone_is_stale_until_they_return(decided):
    change(decided, ready=[labeler("A", [("MH", (500, 500, 520, 520))])], remove=["B"])
    with pytest.raises(Unsettled, match="1 stale decision on 1 image"):
        build_dataset(decided.snapshot())
    assert build_dataset(decided.snapshot(), open_ties="skip").images == ()
    change(decided, ready=[labeler("A", [("mh", (100.01, 100, 120, 120))]), labeler("B", [("PCH", BOX)])])
    assert not decided.queues["stale"] + decided.queues["flagged"]


@pytest.mark.parametrize(("answer", "expected"), [("CP", [("CP", BOX)]), (REJECT, [])])
def test_a_stale_decision_is_drawn_again_or_dismissed(decided, answer, expected):
    change(decided, ready=[labeler("A", [])], remove=["B"])
    edits.decide(decided, [(decided.queues["stale"][0], answer)])
    assert listed(build_dataset(decided.snapshot()).boxes, decided.classes) == expected


def test_decisions_that_a_new_threshold_brings_into_conflict_are_stale(tmp_path):
    project = review_of(tmp_path, {"A": [("MH", BOX)], "B": [("MH", (108, 100, 128, 120))]}, method="paper")
    edits.decide(project, list(zip(project.queues["lone"], ("PCH", REJECT), strict=True)))
    project.change_settings("Looser", threshold=0.3)
    (stale,) = project.queues["stale"]
    assert final(project) == []
    assert listed(build_dataset(project.snapshot(), open_ties="suggested").boxes, project.classes) == [
        ("MH", (104, 100, 124, 120))
    ]
    edits.decide(project, [(stale, "CP")])
    assert final(project) == [("CP", (104, 100, 124, 120))]


def test_an_answer_follows_its_class_to_a_new_name(decided):
    decided.change_settings("Rename", **renaming(decided.snapshot(), [("CP", "Patch")], decided.classes))
    assert (final(decided), decided.queues["stale"]) == ([("Patch", BOX)], [])


def test_a_labelers_dataset_keeps_their_strays_and_only_their_images(tmp_path):
    drawn = {"A": [("ZZ", BOX), ("MH", BOX)], "B": labeler("B", [("MD", BOX, "two.png")], seen=())}
    project = review_of(tmp_path, drawn)
    own = build_dataset(project.snapshot(), "A")
    assert (own.classes, [image.path for image in own.images]) == (("CP", "MH", "PCH", "ZZ"), [IMAGE])
    assert listed(own.boxes, own.classes) == [("MH", BOX), ("ZZ", BOX)]
    project.change_settings("Checked", checked_everything=("A",), renames={"zz": "", "md": "pch"})
    assert len(build_dataset(project.snapshot(), "A").images) == 2
    assert final(project) == [("MH", BOX), ("PCH", BOX)]


def split_of(images, settled=None):
    paths = [image.path for image in images]
    return dict(zip(paths, assign_splits(images, settled or {}, paths, (70, 15, 15), 0), strict=True))


def test_the_papers_split_is_balanced_and_later_images_move_nothing():
    sizes = {"CP": 104, "MD": 89, "MH": 42, "PCH": 104}
    images = [ImageInfo(f"{name}/{n}.png", 9, 9) for name, size in sizes.items() for n in range(size)]
    split = split_of(images)
    assert Counter(split.values()) == {"train": 237, "val": 51, "test": 51}
    for name, size in sizes.items():
        counts = Counter(part for path, part in split.items() if path.startswith(f"{name}/"))
        assert max(abs(counts[part] - 0.15 * size) for part in ("val", "test")) < 1.2
    later = split_of([*images, *(ImageInfo(f"A/{n}.png", 9, 9) for n in range(61))], split)
    assert later.items() >= split.items()
    assert Counter(later.values()) == {"train": 280, "val": 60, "test": 60}


def test_copies_of_a_picture_share_a_split():
    split = split_of([ImageInfo(f"{side}/{n}.png", 9, 9, picture=str(n)) for side in "ab" for n in range(30)])
    assert all(split[f"a/{n}.png"] == split[f"b/{n}.png"] for n in range(30))
    assert len(set(split.values())) == 3


@pytest.fixture
def demo(tmp_path):
    return open_demo(tmp_path / "demo", images=6)


def test_a_project_moved_with_its_images_opens_as_it_is(demo, tmp_path):
    moved = Project.open(demo.folder.rename(tmp_path / "moved"))
    assert all_problems(moved.snapshot()) == []
    assert plan_change(moved.snapshot(), reimport=["A", "B", "C"], rescan=True).lines == ()
    edits.draw(moved, 0, BOX, "CP")
    assert export(moved.snapshot(), tmp_path / "out", open_ties="suggested").lines[0].startswith("Exported")


def test_a_project_moved_alone_still_finds_its_images(demo, tmp_path):
    (tmp_path / "alone").mkdir()
    shutil.copy(demo.folder / "project.dsareview", tmp_path / "alone")
    assert all_problems(Project.open(tmp_path / "alone").snapshot()) == []


def test_one_locate_mends_moved_images(demo, tmp_path):
    demo.image_root.rename(tmp_path / "elsewhere")
    assert "locate" in all_problems(demo.snapshot())[0].message
    with pytest.raises(UserError, match="none of this project's images"):
        plan_locate(demo.snapshot(), tmp_path)
    apply_change(demo, plan_locate(demo.snapshot(), tmp_path / "elsewhere"))
    assert all_problems(Project.open(demo.folder).snapshot()) == []


def split_by_key(project):
    return dict(zip((image.key for image in project.images), project.contents.catalog.splits, strict=True))


def test_missing_changed_and_broken_images_keep_their_labels(demo, tmp_path):
    before, splits = final(demo), split_by_key(demo)
    demo.image_file(0).unlink()
    Image.new("L", (1000, 1000)).save(demo.image_file(1))
    demo.image_file(2).write_bytes(b"not an image")
    Image.new("L", (50, 50)).save(demo.image_root / "zz.png")
    assert [problem.image for problem in all_problems(demo.snapshot())] == [
        image.path for image in demo.images[:3]
    ]
    with pytest.raises(UserError):
        export(demo.snapshot(), tmp_path / "out", open_ties="suggested")
    assert (
        "on 3 images"
        in export(demo.snapshot(), tmp_path / "out", open_ties="suggested", skip_missing=True).lines[0]
    )
    assert "2 new images added" in change(demo, rescan=True, reimport=["A", "B", "C"])
    assert final(demo) == before
    assert splits.items() <= split_by_key(demo).items()


def test_an_unreadable_file_is_never_taken_for_an_empty_image(demo):
    broken = demo.images[0].path
    (demo.folder / "labels" / "B" / broken).with_suffix(".xml").write_text("<annotation><obj")
    change(demo, reimport=["B"], remove=["A", "C"])
    demo.change_settings("Trusting", checked_everything=("B",), unlabelled_are_clean=True)
    assert f"B/{broken.removesuffix('png')}xml" in [problem.file for problem in all_problems(demo.snapshot())]
    for name in ("B", "final"):
        assert build_dataset(demo.snapshot(), name).images == demo.images[1:]


def test_a_pile_of_copies_merges(tmp_path):
    assert len(final(review_of(tmp_path / "pile", dict.fromkeys("ABC", [("MH", BOX)] * 300)))) == 300


def test_a_project_with_every_name_left_out_is_empty_and_usable(decided):
    decided.change_settings("Leave out", renames={"mh": "", "pch": ""})
    edits.draw(decided, 0, BOX, "MH")
    assert (final(decided), all_problems(decided.snapshot())[1:]) == ([("MH", BOX)], [])


def test_a_class_called_reject_can_be_chosen(tmp_path):
    project = review_of(tmp_path, {"A": [("reject", BOX)], "B": [("pass", BOX)]}, classes=("pass", "reject"))
    edits.decide(project, [(project.queues["tie"][0], project.classes[1])])
    assert final(project) == [("Reject", BOX)]
