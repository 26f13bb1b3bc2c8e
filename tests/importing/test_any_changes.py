"""A project goes through random weeks, beside a model that knows each box's picture and class."""

import shutil
import tempfile
from copy import deepcopy
from pathlib import PurePosixPath

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.importing.class_plan import renaming
from dsa_review.model.errors import UserError
from dsa_review.project.project import Project
from tests.support.lab import CLASSES, SLOTS, Lab, defects, picture, update

PICK = st.integers(0, 1000)
WHO = st.sets(st.sampled_from("AB"))


class Weeks(RuleBasedStateMachine):
    """The model calls a class by its first name. Only the project's acts are undone, never the files'."""

    def __init__(self):
        super().__init__()
        self.lab = Lab(tempfile.mkdtemp(), [f"{folder}/{n}.png" for folder in "pq" for n in range(3)])
        self.project = self.lab.create()
        self.boxes = {number: defects(number) for number in range(6)}
        self.names = {name: name for name in CLASSES}
        self.splits, self.done, self.undone, self.fresh = {}, [], [], 0
        self.behind = False
        """An update was undone, so the files may no longer be as the project knows them."""

    def teardown(self):
        shutil.rmtree(self.lab.folder)

    def act(self, change):
        before, acts = deepcopy((self.boxes, self.names, self.behind)), len(self.project.history.done)
        change()
        if len(self.project.history.done) > acts:
            self.done.append(before)
            self.undone.clear()

    def update(self, renaming_labels=()):
        for name in renaming_labels:
            self.lab.write_labels(name, todays_names=True)

        def change():
            update(self.project, reimport=None, remove_missing=True)
            labelled = self.lab.path_of.keys() & self.lab.drawn["A"].keys()
            self.boxes = {number: self.boxes.get(number, defects(number)) for number in labelled}

        self.behind = True
        self.act(change)
        self.behind = False
        self.done = [(boxes, names, True) for boxes, names, _ in self.done]

    def some(self, pick):
        return sorted(self.lab.path_of)[pick % len(self.lab.path_of)]

    def new_word(self):
        self.fresh += 1
        return f"n{self.fresh}"

    in_step = precondition(lambda self: not self.behind)

    @in_step
    @rule(seed=PICK, who=WHO)
    def renumber(self, seed, who):
        numbers = sorted(self.lab.path_of)
        shuffled = np.random.default_rng(seed).permutation([self.lab.path_of[n] for n in numbers]).tolist()
        self.lab.move(dict(zip(numbers, shuffled, strict=True)))
        self.update(who)

    @in_step
    @rule(pick=PICK, folder=st.sampled_from("pqr"), who=WHO)
    def move_an_image(self, pick, folder, who):
        path = PurePosixPath(self.lab.path_of[number := self.some(pick)])
        taken = any(own.startswith(f"{folder}/{path.stem}.") for own in self.lab.path_of.values())
        self.lab.move({number: f"{folder}/{self.new_word() if taken else path.stem}{path.suffix}"})
        self.update(who)

    @in_step
    @rule(pick=PICK, who=WHO)
    def rename_a_folder(self, pick, who):
        old, new = self.lab.path_of[self.some(pick)].split("/")[0] + "/", self.new_word() + "/"
        paths = self.lab.path_of.items()
        self.lab.move({number: path.replace(old, new, 1) for number, path in paths if path.startswith(old)})
        self.update(who)

    @in_step
    @rule(pick=PICK, gain=st.sampled_from([0.8, 0.9]))
    def save_an_image_again(self, pick, gain):
        self.lab.save(number := self.some(pick), (picture(number) * gain).astype(np.uint8))
        self.update()

    @in_step
    @rule(name=st.sampled_from("AB"), shift=st.sampled_from([-0.4, 0.0, 0.4]))
    def save_labels_again(self, name, shift):
        self.lab.write_labels(name, shift=shift)
        self.update()

    @precondition(lambda self: not self.behind and len(self.boxes) > 4)
    @rule(pick=PICK)
    def overwrite_an_image(self, pick):
        self.lab.add([self.lab.path_of[self.some(pick)]], labelled=False)
        self.update()

    @precondition(lambda self: not self.behind and self.lab.count < 14)
    @rule()
    def add_a_batch(self):
        week = self.new_word()
        self.lab.add([f"{week}/{folder}/0.png" for folder in "pq"])
        self.update()

    @rule(pick=PICK, other=st.none() | PICK)
    def rename_or_swap_classes(self, pick, other):
        first, second = CLASSES[pick % 3], CLASSES[(other or 0) % 3]
        free = [name for name in CLASSES if name not in self.names.values()] or [self.new_word()]
        new = {first: free[0]} if other is None else {first: self.names[second], second: self.names[first]}
        pairs = [(self.names[own], name) for own, name in new.items()]

        def change():
            fields = renaming(self.project.snapshot(), pairs, self.project.classes)
            self.project.change_settings("Rename", **fields)
            self.names |= new

        self.act(change)

    @in_step
    @rule(pick=PICK, slot=PICK, answer=st.sampled_from([None, *CLASSES]), draws=st.booleans())
    def decide(self, pick, slot, answer, draws):
        if (number := self.some(pick)) not in self.boxes:
            return
        image, own = self.project.index_of[self.lab.path_of[number]], self.boxes[number]
        slot = slot % len(SLOTS) if draws or not own else sorted(own)[slot % len(own)]
        final = self.project.image(image).final
        refs = [BoxRef(image, int(box)) for box in final.id[abs(final.xyxy - SLOTS[slot]).max(axis=1) < 1]]

        def change():
            if refs and answer is None:
                edits.reject(self.project, refs)
                del own[slot]
            elif refs:
                edits.reclassify(self.project, refs, self.names[own.update({slot: answer}) or answer])
            elif answer:
                edits.draw(self.project, image, SLOTS[slot], self.names[own.update({slot: answer}) or answer])

        self.act(change)

    @precondition(lambda self: self.done)
    @rule()
    def undo(self):
        self.undone.append((self.boxes, self.names, self.behind))
        self.project.undo()
        self.boxes, self.names, self.behind = self.done.pop()

    @precondition(lambda self: self.undone)
    @rule()
    def redo(self):
        self.done.append((self.boxes, self.names, self.behind))
        self.project.redo()
        self.boxes, self.names, self.behind = self.undone.pop()

    @rule()
    def reopen(self):
        self.project = Project.open(self.project.folder)

    @invariant()
    def every_export_agrees(self):
        try:
            exported = self.lab.exported(self.project)
        except UserError:
            assert self.behind
            return
        expected = {
            n: {slot: self.names[own] for slot, own in boxes.items()} for n, boxes in self.boxes.items()
        }
        assert {number: boxes for number, (_, boxes) in exported.items()} == expected
        for number, (split, _) in exported.items():
            assert self.splits.setdefault(number, split) == split
        assert not self.project.queues["stale"] + self.project.queues["flagged"]


@pytest.mark.slow
def test_every_export_agrees_with_the_model():
    run_state_machine_as_test(
        Weeks, settings=settings(max_examples=settings().max_examples // 2, stateful_step_count=20)
    )


@pytest.fixture
def weeks():
    yield (state := Weeks())
    state.teardown()


def test_a_name_that_fits_two_folders_does_not_make_a_second_labeler(weeks):
    weeks.add_a_batch()
    weeks.rename_a_folder(pick=3, who={"A"})
    weeks.every_export_agrees()
    assert [one.name for one in weeks.project.contents.labelers] == ["A", "B"]


def test_a_removed_picture_takes_no_record_from_the_one_that_has_its_name_now(weeks):
    for _ in range(4):
        weeks.add_a_batch()
    weeks.overwrite_an_image(pick=493)
    weeks.renumber(seed=255, who={"B"})
    weeks.rename_a_folder(pick=0, who={"A"})
    weeks.overwrite_an_image(pick=0)
    weeks.every_export_agrees()
    assert weeks.lab.labels(weeks.project)[11] == defects(11)


def test_a_file_that_is_overwritten_twice_gets_no_labels_of_its_first_picture(weeks):
    for _ in range(2):
        weeks.lab.add(["q/0.png"], labelled=False)
        weeks.update()
    assert weeks.lab.labels(weeks.project) == {number: defects(number) for number in (0, 1, 2, 4, 5)}


def test_an_unlabelled_picture_does_not_get_a_clean_record_through_a_name_that_was_used_twice(weeks):
    for pick in (175, 28):
        weeks.overwrite_an_image(pick=pick)
    both, none = {"A", "B"}, set()
    steps = (671, both), (342, both), (812, none), (170, none), (190, both), (18, none), (122, both)
    for seed, who in (*steps, (148, both), (772, {"B"})):
        weeks.renumber(seed=seed, who=who)
        weeks.every_export_agrees()


def test_a_clean_picture_keeps_its_record_where_files_use_old_and_new_names(weeks):
    weeks.move_an_image(folder="p", pick=984, who={"A", "B"})
    weeks.overwrite_an_image(pick=848)
    for folder, pick, who in (("r", 200, {"B"}), ("r", 798, {"A", "B"}), ("q", 339, set())):
        weeks.move_an_image(folder=folder, pick=pick, who=who)
    weeks.add_a_batch()
    assert weeks.lab.labels(weeks.project)[4] == {}


def test_a_clean_picture_that_moves_among_repeated_names_raises_no_question(weeks):
    weeks.move_an_image(folder="p", pick=447, who={"A"})
    for _ in range(3):
        weeks.add_a_batch()
    for folder, pick, who in (("p", 0, {"B"}), ("p", 269, {"A", "B"}), ("q", 345, {"A", "B"})):
        weeks.move_an_image(folder=folder, pick=pick, who=who)
    assert weeks.lab.labels(weeks.project)[9] == {}
