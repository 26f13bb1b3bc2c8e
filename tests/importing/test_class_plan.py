import pytest

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.consensus.settings import Settings
from dsa_review.importing.class_plan import ClassPlan
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Labeler


def using(name, *classes):
    return Labeler(name, ("1.png",), classes, Boxes.of([(0, 0, 5, 5)] * len(classes), 0, range(len(classes))))


A, B, C = using("A", "MH", "PCH"), using("B", "mh", "PCH", "CP"), using("C", "MH", "CP", "MD", "hole")
EMPTY = ClassPlan.of([], Settings())


def roles(plan):
    return [(name.text, name.same_as or name.role) for name in plan.names()]


def test_the_proposal_does_not_depend_on_the_order_of_arrival():
    at_once = EMPTY.for_labelers([A, B, C], [])
    one_by_one = EMPTY.for_labelers([C], []).for_labelers([C, A], [C]).for_labelers([C, A, B], [C, A])
    assert roles(at_once) == roles(one_by_one)
    assert roles(at_once) == [
        ("CP", "class"),
        ("MH", "class"),
        ("PCH", "class"),
        ("hole", "stray"),
        ("MD", "stray"),
    ]
    assert (at_once.names()[1].boxes, at_once.names()[1].users) == (3, ("A", "B", "C"))


def test_the_users_choices_outlast_a_new_labeler():
    plan = EMPTY.for_labelers([A, B], []).as_stray("CP").moved("PCH", -1).as_class("Bridge")
    assert plan.for_labelers([A, B, C], [A, B]).classes == ("PCH", "MH", "Bridge")


def test_synonyms_follow_their_class():
    plan = (
        EMPTY.for_labelers([A, B, C], []).same_as("hole", "MH").renamed({"MH": "Missing"}).same_as("MD", "")
    )
    assert plan.classes == ("CP", "Missing", "PCH")
    assert plan.renames == {"hole": "Missing", "mh": "Missing", "md": ""}
    back = plan.renamed({"Missing": "MH"}).as_stray("MD")
    assert (back.classes, back.renames) == (("CP", "MH", "PCH"), {"hole": "MH", "missing": "MH"})
    joined = back.renamed({"MH": "pch"})
    assert (joined.classes, joined.renames) == (("CP", "PCH"), {"hole": "PCH", "missing": "PCH", "mh": "PCH"})


def test_a_class_needs_a_name():
    with pytest.raises(UserError, match="needs a name"):
        EMPTY.as_class("  ")


def test_rules_follow_a_renamed_class():
    plan, rules = EMPTY.for_labelers([A, B, C], []), load_rules("paper")
    renamed = plan.renamed({"CP": "Patch"}).same_as("MD", "Patch")
    assert [
        sentence(rule) for rule in renamed.changes_to(Settings(classes=plan.classes, rules=rules))["rules"]
    ] == [sentence(rule).replace("CP", "Patch") for rule in rules]
    assert (renamed.names()[0].boxes, renamed.names()[0].users) == (3, ("B", "C"))


def test_rules_follow_a_merge_unless_they_tell_its_classes_apart():
    plan = EMPTY.for_labelers([A, B, C], [])
    settings = Settings(classes=plan.classes, rules=load_rules("paper"))
    rules = plan.renamed({"MH": "Hole", "PCH": "Hole"}).changes_to(settings)["rules"]
    assert sentence(rules[2]) == "Remove Hole at least 50 % inside CP"
    with pytest.raises(UserError, match="tells MH from a class that it would be merged with"):
        plan.same_as("MH", "CP").changes_to(settings)
    merge = Settings(classes=plan.classes, rules=settings.rules[1:2])
    assert plan.same_as("MH", "CP").changes_to(merge)["rules"] == merge.rules
