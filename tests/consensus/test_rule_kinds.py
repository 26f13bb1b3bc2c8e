import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.files import load_rules, save_rules
from dsa_review.consensus.rules.predictions import apply_to_predictions, skipped_on_predictions
from dsa_review.consensus.rules.sentences import sentence, starting_rules, with_field
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.model.images import ImageInfo
from tests.support import strategies
from tests.support.builders import CLASSES, PAPER_RULES, combined, final, listed, snapshot_of

SMALL, LONG = ("MH", (100, 100, 110, 110)), ("MH", (114, 100, 194, 120))
AT_LEFT, IN_BAR = ("PCH", (0, 500, 20, 520)), ("PCH", (500, 930, 520, 950))
DRAWN = {"A": [SMALL, LONG, AT_LEFT], "B": [SMALL, IN_BAR]}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (kinds.RemoveBySize(size=400), [LONG, AT_LEFT, IN_BAR]),
        (kinds.RemoveBySize(size=400, side="larger"), [SMALL, AT_LEFT, IN_BAR]),
        (kinds.RemoveByShape(ratio=3), [SMALL, AT_LEFT, IN_BAR]),
        (kinds.RemoveBySupport(classes=("pch",)), [SMALL, LONG]),
        (kinds.RemoveByPosition(), [SMALL, LONG, IN_BAR]),
        (kinds.RemoveByPosition(edge="bottom", margin=60), [SMALL, LONG, AT_LEFT]),
        (kinds.Merge(within=4), [("MH", (100, 100, 194, 120)), AT_LEFT, IN_BAR]),
        (kinds.Merge(within=3.9), [SMALL, LONG, AT_LEFT, IN_BAR]),
        (kinds.RemoveBySize(size=1e6, labelers=("A",)), [SMALL, IN_BAR]),
        (kinds.RemoveBySize(size=1e6, partitions=("elsewhere",)), [SMALL, LONG, AT_LEFT, IN_BAR]),
        (kinds.RemoveBySize(size=1e6, enabled=False), [SMALL, LONG, AT_LEFT, IN_BAR]),
        (kinds.Rename(classes=("MH",), to="CP"), [("CP", SMALL[1]), ("CP", LONG[1]), AT_LEFT, IN_BAR]),
        (kinds.Rename(classes=("MH",), to="unknown"), [SMALL, LONG, AT_LEFT, IN_BAR]),
        (
            kinds.ReclassifyBySize(
                classes=("MH",),
                size=kinds.SizeStatistic(classes=("PCH",), labeler="B"),
                larger="CP",
                otherwise="PCH",
            ),
            [("PCH", SMALL[1]), ("CP", LONG[1]), AT_LEFT, IN_BAR],
        ),
    ],
)
def test_each_kind(rule, expected):
    project = snapshot_of(DRAWN, rules=(rule,))
    assert final(project) == sorted(expected)
    assert combined(project) == sorted([SMALL, LONG, AT_LEFT, IN_BAR])


def test_of_two_boxes_that_lie_in_each_other_one_stays():
    drawn = {"A": [("CP", (0, 0, 50, 50)), ("CP", (0, 0, 50, 50)), ("CP", (0, 0, 45, 45))]}
    rule = kinds.RemoveInside(classes=("CP",), containers=("CP",))
    assert final(snapshot_of(drawn, rules=(rule,))) == [("CP", (0, 0, 50, 50))]


def test_only_a_confident_prediction_merges_or_removes():
    corners = [
        (0, 0, 100, 100),
        (10, 10, 30, 30),
        (200, 0, 250, 50),
        (240, 0, 300, 50),
        (210, 10, 230, 30),
        (290, 0, 400, 50),
    ]
    predictions = Boxes.of(corners, label=[0, 2, 0, 0, 2, 0], score=[0.002, 0.95, 0.6, 0.8, 0.9, 0.01])
    kept = apply_to_predictions(predictions, CLASSES, [ImageInfo("a.png", 500, 500)], PAPER_RULES, 0.25)
    assert listed(kept, CLASSES) == [
        ("CP", corners[0]),
        ("CP", (200, 0, 300, 50)),
        ("CP", corners[5]),
        ("PCH", corners[1]),
    ]
    assert kept.score.tolist() == [0.002, 0.95, 0.8, 0.01]
    assert skipped_on_predictions(PAPER_RULES) == [PAPER_RULES[0]]


def test_a_rule_reads_as_a_sentence():
    assert sentence(PAPER_RULES[2]) == "Remove MH, PCH at least 50 % inside CP"
    assert "the median MH, PCH of" in sentence(with_field(PAPER_RULES[0], "size.statistic", "median"))


@given(st.lists(strategies.rules, max_size=4), st.text(min_size=1))
def test_rules_come_back_from_their_file(tmp_path, some, odd_name):
    rules = (
        *some,
        *starting_rules(odd_name, "MH", "CP", 900.0),
        kinds.RemoveByShape(enabled=False, partitions=("",)),
    )
    save_rules(rules, tmp_path / "rules.toml")
    assert load_rules(tmp_path / "rules.toml") == tuple(
        msgspec.structs.replace(rule, id="") for rule in rules
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[[rule]]\nkind="merge"\n[[rule]]\nkind="remove_inside"\ncontainers=["CP"]\nshare=50',
            "rule 2, field `share`",
        ),
        ('[[rule]]\nkind="rename"', "rule 1: Object missing required field `to`"),
        ('[[rule]]\nkind="__import__"', "rule 1, field `kind`"),
        ('[[rule]]\nkind="merge"\ncolour=1', "unknown field `colour`"),
        ('[[rule]]\nkind="remove_by_size"\nsize=nan', "rule 1, field `size`"),
        ("rule = [3]", "rule 1"),
        ("{}", "not a rule file"),
        ("[project]", "not a rule file"),
    ],
)
def test_a_bad_file_names_the_rule_and_the_field(tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text, encoding="utf-8-sig")
    with pytest.raises(UserError, match=message):
        load_rules(tmp_path / "rules.toml")
