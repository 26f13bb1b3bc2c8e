"""What the user says about how label files are read, on the command line."""

import pytest

from dsa_review.exporting.datasets import Unsettled, build_dataset
from dsa_review.project.project import Project
from dsa_review.project.questions import open_questions
from tests.formats.samples import coco, noise, rows, save, voc, write, write_all


@pytest.fixture
def in_doubt(cli, tmp_path):
    """A project with one box on a preview of half the size, and one that is beyond doubt."""
    for seed, stem in enumerate("ab"):
        save(tmp_path / f"images/{stem}.png", noise(seed, (100, 200)))
    write_all(
        tmp_path / "A",
        {"a.xml": voc(("CP", 10, 5, 30, 25), size=(100, 50)), "b.xml": voc(("CP", 1, 1, 9, 9))},
    )
    said = cli("new", tmp_path / "p", "--images", tmp_path / "images", "--labels", tmp_path / "A").err
    assert "stops the export" in said
    return tmp_path / "p"


def final(folder, *options):
    return build_dataset(Project.open(folder).snapshot(), *options).boxes.xyxy.tolist()


def test_an_open_question_stops_the_export_until_it_is_answered(cli, in_doubt, tmp_path):
    for options in (("final",), ("final", "suggested"), ("combined",), ("A",)):
        with pytest.raises(Unsettled, match="1 import question on 1 image"):
            final(in_doubt, *options)
    assert final(in_doubt, "final", "skip") == final(in_doubt, "A", "skip") == [[1, 1, 9, 9]]
    (item,) = cli("queue", in_doubt, "--json").json
    assert (item["kind"], item["image"], list(item["choices"])) == ("import", "a.png", ["keep", "rescale"])
    assert "Choose keep, rescale" in cli("decide", in_doubt, f"{item['id']}=CP", fails=True).err

    cli("decide", in_doubt, f"{item['id']}=rescale")
    assert "Nothing has changed" in cli("update", in_doubt, "--apply").out
    assert final(in_doubt) == [[20, 10, 60, 50], [1, 1, 9, 9]]
    assert "rescaled. (the answer now)" in cli("queue", in_doubt, "--kind", "import").out
    cli("decide", in_doubt, f"{item['id']}=keep")
    assert final(in_doubt) == [[10, 5, 30, 25], [1, 1, 9, 9]]
    cli("undo", in_doubt)
    cli("undo", in_doubt)
    assert cli("status", in_doubt, "--json").json["queues"]["import"] == 1


def test_an_answer_outlives_more_boxes_but_not_a_mended_file(cli, in_doubt, tmp_path):
    cli("decide", in_doubt, f"{open_questions(Project.open(in_doubt).contents)[0].id}=rescale")
    write(tmp_path / "A/b.xml", voc(("CP", 1, 1, 9, 10)))
    cli("update", in_doubt, "--apply")
    assert final(in_doubt) == [[20, 10, 60, 50], [1, 1, 9, 10]]
    write(tmp_path / "A/a.xml", voc(("CP", 20, 10, 60, 50)))
    cli("update", in_doubt, "--apply")
    assert final(in_doubt) == [[20, 10, 60, 50], [1, 1, 9, 10]]


def test_an_update_reads_a_file_by_the_same_choices(cli, tmp_path):
    save(tmp_path / "images/a.png", noise(0, (100, 200)))
    file = write(tmp_path / "x.csv", "image,label,x,y,w,h,pass\na,CP,40,30,40,40,1\n")
    write(tmp_path / "y/L/a.txt", "1 .2 .3 .2 .4")
    new = (
        "new",
        tmp_path / "p",
        "--images",
        tmp_path / "images",
        "--labels",
        file,
        "--labels",
        tmp_path / "y/L",
    )
    mistake = cli(*new, "--classes", "MH,CP", "--column", "X=cx", fails=True)
    assert "No label file has a column X" in mistake.err
    cli(*new, "--classes", "MH,CP", "--column", "x=cx", "--column", "y=cy")
    cli("set", tmp_path / "p", "--classes", "CP,MH")
    write(file, file.read_text() + "a,CP,140,30,40,40,2\n")
    cli("update", tmp_path / "p", "--apply")
    yolo, csv = Project.open(tmp_path / "p").labelers
    assert rows(csv) == [*rows(yolo), ("a.png", "CP", 120, 10, 160, 50)]
    cli("update", tmp_path / "p", "--labels", file, "--column", "pass=labeler", "--apply")
    assert [(one.name, rows(one)[0][2]) for one in Project.open(tmp_path / "p").labelers] == [
        ("1", 20),
        ("2", 120),
        ("L", 20),
    ]


def annotator_project(cli, tmp_path, own):
    """Five labelers in COCO Annotator. All marked a to d, and `own` gives more images for some."""
    for seed, path in enumerate([*(f"{stem}.png" for stem in "abcdef"), "next/g.png", "next/h.png"]):
        save(tmp_path / "images" / path, noise(seed, (100, 200)))
    for name in "ABCDE":
        stems = own.get(name, "abcd")
        boxes = [{"bbox": [9, 9, 20, 20], "isbbox": True, "image_id": n} for n in range(1, len(stems) + 1)]
        write(tmp_path / f"labels/{name}.json", coco([f"{stem}.png" for stem in stems], boxes))
    result = cli("new", tmp_path / "p", "--images", tmp_path / "images", "--labels", tmp_path / "labels")
    return Project.open(tmp_path / "p"), result.err


def test_a_false_box_on_an_image_that_coco_annotator_left_out_is_a_lone_box(cli, tmp_path):
    project, told = annotator_project(cli, tmp_path, {"A": "abcde"})
    assert [item.image for item in project.queues["lone"]] == ["e.png"] and "--only-recorded B" in told
    assert [image.path for image in build_dataset(project.snapshot()).images] == [
        f"{stem}.png" for stem in "abcde"
    ]
    cli("set", project.folder, "--only-recorded", "B,C,D,E")
    assert Project.open(project.folder).queues["lone"] == []


def test_who_did_half_the_images_or_never_opened_a_folder_has_not_checked_the_rest(cli, tmp_path):
    project, _ = annotator_project(cli, tmp_path, {"A": "abcdegh", "B": "abcdgh", "C": "abcdgh", "D": "ab"})
    assert project.evidence.silently_checked == {"B": 1, "C": 1, "E": 1}
