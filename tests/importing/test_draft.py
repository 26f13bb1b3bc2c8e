import pytest
from PIL import Image

from dsa_review.importing.draft import Draft, default_folder
from dsa_review.model.errors import Cancelled, UserError

NAMES = ("p/1", "p/2", "q/1", "q/2")


@pytest.fixture
def images(tmp_path):
    for shade, name in enumerate(NAMES):
        file = tmp_path / "wafer" / "images" / f"{name}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (100, 100), shade).save(file)
    return tmp_path / "wafer" / "images"


def table(file, *people, x=10):
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = [f"{name}.png,{who},MH,{x},10,30,30\n" for name in NAMES for who in people or [""]]
    file.write_text("image,annotator,label,x1,y1,x2,y2\n" + "".join(rows))
    return file


def voc(folder, suffix=".xml"):
    box = "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    for name in NAMES:
        file = folder / f"{name}{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        xml = f"<annotation><object><name>MH</name>{box}</object></annotation>"
        file.write_text(xml if suffix == ".xml" else "0 0.5 0.5 0.1 0.1\n")
    return folder


def read(draft):
    return [(one.name, len(one.boxes)) for one in draft.labelers]


def test_labels_beside_the_images_are_a_labeler(images):
    draft = Draft().with_dropped([voc(images)])
    assert draft.images.root == images and read(draft) == [("wafer", 4)]


def test_a_folder_of_several_labelers_is_taken_apart(images, tmp_path):
    table(tmp_path / "all/ann.csv")
    table(tmp_path / "all/bob.csv", x=12)
    (tmp_path / "all/cut.json").write_text('{"images": [')
    draft = Draft().with_dropped([tmp_path / "all"]).with_dropped([images])
    assert read(draft) == [("ann", 4), ("bob", 4)]
    assert draft.next_step().startswith("cut could not be read")
    assert draft.without(["cut"]).next_step() == ""


def test_a_person_who_found_nothing_is_still_a_labeler(images, tmp_path):
    voc(tmp_path / "all/ann")
    for file in voc(tmp_path / "all/bob").rglob("*.xml"):
        file.write_text("<annotation/>")
    assert read(Draft().with_dropped([tmp_path / "all", images])) == [("ann", 4), ("bob", 0)]


def test_one_labelers_partitions_and_leftovers_stay_together(images, tmp_path):
    folder = voc(voc(tmp_path / "ann"), ".txt")
    (folder / "classes.txt").write_text("MH\n")
    assert read(Draft().with_dropped([folder, images])) == [("ann", 4)]


def test_files_with_one_name_take_their_folders_names(images, tmp_path):
    files = [table(tmp_path / who / "annotations.csv") for who in ("ann", "bob")]
    shared = [table(tmp_path / f"{day}.csv", "1", "2") for day in ("monday", "tuesday")]
    draft = Draft().with_images(images).with_sources([*files, *shared, files[0]])
    assert [one.name for one in draft.labelers] == ["ann", "bob", "1", "2", "tuesday/1", "tuesday/2"]


def test_names_and_removals_outlast_another_image_folder(images, tmp_path):
    draft = Draft().with_sources([table(tmp_path / "one.csv"), table(tmp_path / "many.csv", "1", "2", "3")])
    draft = draft.renamed("one", "Ann").with_images(images).renamed("1", "Bob").without(["2"])
    assert read(draft.with_images(images)) == [("Ann", 4), ("Bob", 4), ("3", 4)]
    for bad in ("bob", " ", "Final"):
        with pytest.raises(UserError):
            draft.renamed("Ann", bad)


def test_cancel_is_no_reading_error(images, tmp_path):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        Draft().with_images(images).with_sources([table(tmp_path / "a.csv")], cancel)


def test_the_default_folder_is_new_and_beside_the_images(images):
    assert default_folder(images) == images.parent / "wafer review"
    default_folder(images).mkdir()
    assert default_folder(images) == images.parent / "wafer review 2"
