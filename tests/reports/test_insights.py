"""The expected figures are worked out by hand from the small project below."""

import csv
from html.parser import HTMLParser

import numpy as np
import pytest
from msgspec.structs import replace

from dsa_review.consensus.agreement import krippendorff_alpha
from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Settings
from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import ImageFolder, Source, read_source
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import Cancelled, UserError
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.insights import Insights, size_ticks, violin
from dsa_review.reports.labelers_report import write_report
from tests.support.shared_data import shared

ONE, TWO = "p/1.png", "q/2.png"


def labeler(name, images, *marks):
    """A mark is (image, class, centre x, side)."""
    names = sorted({mark[1] for mark in marks})
    boxes = Boxes.of(
        [(x - side / 2, 200 - side / 2, x + side / 2, 200 + side / 2) for *_, x, side in marks],
        [images.index(mark[0]) for mark in marks],
        [names.index(mark[1]) for mark in marks],
    )
    return Labeler(name, tuple(images), tuple(names), boxes)


def project_of(folder, labelers, **settings):
    images = tuple(ImageInfo(path, 1000, 1000) for path in (ONE, TWO))
    return create_project(
        folder, ImageFolder(folder / "secret images", images), labelers, Settings(**settings)
    )


@pytest.fixture
def project(tmp_path):
    """At x = 100 all agree, at 200 C is outvoted, at 300 C misses, at 400 A is alone, and at 700 A draws
    a hole inside a patch. C has no record for the second image, where A and B tie."""
    a = [(ONE, "MH", x, 22) for x in (100, 200, 300, 400, 700)] + [
        (ONE, "CP", 700, 110),
        (TWO, "MH", 100, 22),
    ]
    b = [(ONE, "MH", x, 20) for x in (100, 200, 300)] + [(ONE, "CP", 700, 100), (TWO, "PCH", 100, 20)]
    c = [(ONE, "MH", 100, 20), (ONE, "PCH", 200, 20), (ONE, "CP", 700, 100)]
    labelers = [labeler("A", [ONE, TWO], *a), labeler("B", [ONE, TWO], *b), labeler("C", [ONE], *c)]
    return project_of(tmp_path / "p", labelers, classes=("CP", "MH", "PCH"), rules=load_rules("paper"))


def column(figure, name):
    return figure.values[:, figure.columns.index(name)].tolist()


def centres(selection):
    return sorted(selection.boxes.xyxy[:, ::2].mean(axis=1).round().tolist())


def test_alpha_matches_krippendorffs_worked_example():
    """Four observers and twelve units, from Computing Krippendorff's Alpha-Reliability (2011)."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    seen = [(unit, int(value)) for row in observers for unit, value in enumerate(row) if value != "."]
    assert krippendorff_alpha(*np.array(seen).T) == pytest.approx(0.743, abs=5e-4)


def test_alpha_of_a_project(project):
    insights = Insights(project.snapshot())
    # Class alone: 13 values (8 MH, 2 PCH, 3 CP), and two units that each add 2 to the disagreement.
    assert insights.alpha_class == pytest.approx(1 - 12 * 4 / (13**2 - 64 - 4 - 9))
    # With misses: 17 values (9 MH, 2 PCH, 3 CP, 3 not drawn), and four such units. A rule removes the rest.
    assert insights.alpha_overall == pytest.approx(1 - 16 * 8 / (17**2 - 81 - 4 - 9 - 9))


def test_counts_follow_the_partitions(project):
    counts = Insights(project.snapshot()).counts
    assert counts.values.tolist() == [[1, 6, 0], [1, 3, 1], [1, 1, 1], [1, 5, 0], [1, 4, 0]]
    assert centres(counts.behind(4, 1)) == [100, 200, 300, 400]
    only_second = Insights(project.snapshot(), hidden={"p"}).counts
    assert only_second.values.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert len(only_second.behind(0, 1).boxes) == 1


def test_pairs_count_only_the_images_that_both_have(project):
    insights = Insights(project.snapshot())
    strict, loose = insights.agreement(True), insights.agreement(False)
    assert strict.values[[0, 0, 1], [1, 2, 2]] == pytest.approx([8 / 11, 4 / 8, 4 / 7])
    assert loose.values[[0, 0, 1], [1, 2, 2]] == pytest.approx([10 / 11, 6 / 8, 6 / 7])
    assert centres(strict.behind(1, 2)) == [200, 200, 300]
    assert centres(loose.behind(2, 1)) == [300]
    assert strict.text(0, 0) == "–" and strict.behind(0, 0) is None


def test_confusion_holds_every_box_once(project):
    insights = Insights(project.snapshot())
    together, own = insights.confusion(), insights.confusion(2)
    assert together.values[:, :3].tolist() == [[3, 0, 0], [0, 8, 1], [0, 0, 0], [0, 1, 1], [0, 1, 0]]
    assert own.values[1].tolist() == [0, 1, 1, 1]
    assert centres(own.behind(1, 2)) == [200]
    assert centres(own.behind(1, 3)) == [300]


def test_habits(project):
    habits = Insights(project.snapshot()).habits
    assert column(habits, "Images") == [2, 2, 1]
    assert column(habits, "Misses") == [0, 0, 1]
    assert column(habits, "Extras, alone") == column(habits, "Removed by a rule") == [1, 0, 0]
    assert column(habits, "Extras, rejected") == [0, 0, 0]
    assert column(habits, "Box size")[0] == pytest.approx(1.1**2 - 1)
    assert np.argmax(column(habits, "Miss rate")) == 2
    assert centres(habits.behind(0, habits.columns.index("Removed by a rule"))) == [700]


def test_the_experts_word_counts_as_consensus(project):
    alone = project.evidence.boxes[project.evidence.boxes.xyxy[:, 0] == 389]
    edits.reclassify(project, [BoxRef(0, int(alone.id[0]))], "MH")
    edits.draw(project, 1, (490, 190, 510, 210), "PCH")
    habits = Insights(project.snapshot()).habits
    assert column(habits, "Extras, alone") == [0, 0, 0]
    assert column(habits, "Misses") == [1, 2, 2]
    assert centres(habits.behind(1, habits.columns.index("Misses"))) == [400, 500]


def test_pieces_of_a_merged_patch_are_not_extras(tmp_path):
    whole, pieces = [(ONE, "CP", 500, 200)], [(ONE, "CP", x, 50) for x in (460, 540)]
    labelers = [
        labeler(name, [ONE], *marks) for name, marks in zip("ABC", (whole, whole, pieces), strict=True)
    ]
    project = project_of(tmp_path, labelers, rules=load_rules("paper")[1:2])
    habits = Insights(project.snapshot()).habits
    assert column(habits, "Misses") == column(habits, "Extras, alone") == [0, 0, 0]


def test_a_labeler_who_worked_alone_gets_no_invented_figures(tmp_path):
    project = project_of(tmp_path, [labeler("A", [ONE], (ONE, "MH", 100, 20))])
    insights = Insights(project.snapshot())
    assert [insights.habits.text(0, place) for place in range(2, 9)] == ["0", "0", "0", "0", "–", "–", "–"]
    assert insights.alpha_reading == "" and "nothing to compare" in insights.summary
    write_report(project.snapshot(), tmp_path / "one.html")
    assert "It takes two labelers" in (tmp_path / "one.html").read_text(encoding="utf-8")


def test_no_partition_at_all_is_no_error(project):
    insights = Insights(project.snapshot(), hidden={"p", "q"})
    assert not insights.counts.values.any() and not insights.violins(0)
    assert np.isnan(insights.agreement().values).all()


def test_a_violin_shows_two_sizes_as_two_bulges():
    shape = violin(np.array([100.0] * 60 + [10_000.0] * 30))
    assert shape.quartiles.tolist() == [100, 100, 100, 10_000, 10_000]
    assert shape.widths[[0, -1]] == pytest.approx([1, 0.5], abs=0.01)
    assert shape.widths[len(shape.widths) // 2] < 0.1
    assert size_ticks(130, 900) == [100, 200, 500, 1000]


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_has_the_figures_settings_rules_and_decisions(project, tmp_path):
    edits.decide(project, [(project.queues["tie"][0], "PCH")])
    write_report(project.snapshot(), tmp_path / "new" / "report.html")
    texts = [text for text in Page(tmp_path / "new" / "report.html").texts if text]
    assert {"73 %", "+21 %", "Remove MH, PCH at least 50 % inside CP"} <= set(texts)
    assert texts[texts.index("Class chosen") + 1] == "1"
    assert texts[texts.index("Final boxes") + 1] == "6"
    assert not any("simulated" in text or "secret images" in text for text in texts)


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    name, label = '<img src="x">&amp;', "<script>{{7*7}}"
    project = project_of(tmp_path, [labeler(who, [ONE], (ONE, label, 100, 20)) for who in (name, "B")])
    catalog = replace(project.contents.catalog, simulated=True)
    simulated = type(project.contents)(catalog, project.contents.imports)
    project.replace_contents("", Snapshot(simulated, project.settings, {}))
    write_report(project.snapshot(), tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert {name, label} <= set(page.texts)
    assert not page.tags & {"script", "img", "link", "image"} and not page.attributes & {"src", "href"}
    assert any("are simulated" in text for text in page.texts)


def test_a_report_that_fails_leaves_what_was_there(project, tmp_path):
    def cancel(what, done, total):
        if what == "Writing the report":
            raise Cancelled

    out = tmp_path / "out"
    (out / "folder.html").mkdir(parents=True)
    (out / "r.html").write_text("earlier")
    with pytest.raises(Cancelled):
        write_report(project.snapshot(), out / "r.html", progress=cancel)
    with pytest.raises(UserError, match="Cannot write"):
        write_report(project.snapshot(), out / "folder.html")
    with pytest.raises(UserError, match=r"\.html"):
        write_report(project.snapshot(), project.folder / "project.dsareview")
    assert sorted(path.name for path in out.iterdir()) == ["folder.html", "r.html"]
    assert (out / "r.html").read_text() == "earlier"


def test_a_real_crowd_of_196(tmp_path):
    table = shared("crowd-objects") / "boxes.csv"
    with table.open(encoding="utf-8") as stream:
        paths = sorted({row["image"] for row in csv.DictReader(stream)})
    images = tuple(ImageInfo(f"{path}.png", 4000, 4000) for path in paths)
    project = create_project(
        tmp_path, ImageFolder(tmp_path, images), read_source(Source(table), images), Settings()
    )
    insights = Insights(project.snapshot())
    agreement = insights.agreement().values
    assert agreement.shape == (196, 196) and np.nanmax(agreement) <= 1
    assert np.isnan(agreement[insights.pairs.images == 0]).all()
    assert insights.confusion().values[:, :-1].sum() == len(project.evidence.boxes)
    write_report(project.snapshot(), tmp_path / "r.html")
    assert set(project.evidence.labelers) <= set(Page(tmp_path / "r.html").texts)
