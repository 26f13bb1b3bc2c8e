"""The queue, its current question and the answers to it."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from dsa_review.editing.cursor import Cursor
from dsa_review.editing.provenance import Explanation, reason
from dsa_review.gui import theme
from dsa_review.gui.keys import key_text
from dsa_review.gui.menus import tool_button
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.review.choices import Answer, AnswerButton, Examples
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, literal, row
from dsa_review.model.wording import counted
from dsa_review.project.advice import look_alikes
from dsa_review.project.items import BLOCKING, JOIN, KINDS, REJECT, TITLES, Item, Kind, Listing
from dsa_review.project.states import ImageState
from dsa_review.reports.overview import errors_left_text

OTHER = ""
"""The answer that opens the list of all classes."""
_QUESTIONS: dict[Kind, str] = {
    "tie": "The vote is tied. Which class is it?",
    "stray": "Its class is not one of the project's. Which is it?",
    "stale": "Your decision no longer fits. What is it?",
    "unreviewed": "Are these all the defects? Correct what is wrong, then mark the image done.",
    "doubtful": "The model is unsure. Is it a defect?",
    "flagged": "It changed after you decided. What is it?",
    "lone": "Few labelers drew this. Is it a defect?",
    "near_miss": "Are these two boxes one object?",
    "overruled": "A labeler was outvoted. Which class is it?",
    "moot": "No answer here changes the final labels.",
    "false": "The pixels cast doubt on this box. Is it a defect?",
    "misclassified": "The pixels cast doubt on its class. Which is it?",
    "missed": "Nobody drew this. Is it a defect?",
}
_ALL_CLASSES_UP_TO = 5
_WITH_EXAMPLES = 4


class QuestionPanel(QWidget):
    """Asks the current item, or says what to do next when there is none."""

    answered = Signal(str)
    queue_chosen = Signal(str)
    asked_for = Signal(str)
    """The id of an action."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.examples = Examples(session, self)
        self.queues = QComboBox()
        self.queues.setAccessibleName("Queue")
        self.queues.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.queues.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.queues.setMaxVisibleItems(len(TITLES))
        self.queues.activated.connect(lambda: self.queue_chosen.emit(self.queues.currentData()))
        gallery = tool_button(
            "go_gallery", lambda: session.send(ShowQueue(self.queues.currentData(), "gallery"))
        )
        gallery.setToolTip("Decide many of this queue at once, in the gallery")
        self.errors_left = Label(role="muted", wrap=True)
        self.heading, self.question = Label(role="title"), Label(wrap=True)
        self._steps = [
            tool_button(name, partial(self.asked_for.emit, name)) for name in ("previous_item", "next_item")
        ]
        self._about_examples = Label(role="muted", wrap=True)
        self._pictured: list[str] = []
        self.examples.arrived.connect(self._explain_pictures)
        self._choices = column(gap=1)
        self.buttons: list[AnswerButton] = []
        self.suggestion, self.reason = Label(role="heading", wrap=True), Label(role="muted", wrap=True)
        self._onward = ["", ""]
        self.onward_buttons = [
            button("", partial(self._go_onward, place), primary=not place)
            for place in range(len(self._onward))
        ]
        top = row(self.queues, gallery, gap=1)
        top.setStretch(0, 1)
        self.setLayout(
            column(
                column(top, self.errors_left, gap=1),
                row(self.heading, STRETCH, *self._steps, gap=0),
                self.question,
                column(self._choices, self._about_examples, gap=1),
                column(self.suggestion, self.reason, *self.onward_buttons, gap=1),
            )
        )

    def show_waiting(self) -> None:
        self._show("Merging…", f"The queues follow in a moment. {key_text('undo')} takes the change back.")
        self.setEnabled(False)

    def show_state(self, cursor: Cursor, selected: Explanation | None, styles: Mapping[str, int]) -> None:
        project, item = self._session.project, cursor.item
        self.setEnabled(True)
        self.examples.keep_current()
        self._list_queues(cursor.kind)
        self.examples.liken(
            look_alikes(project.snapshot(), item.image_index, item.box) if item and item.advised else {}
        )
        self.errors_left.setText(errors_left_text(project.queues))
        self.errors_left.setVisible(bool(self.errors_left.text()))
        for step in self._steps:
            step.setEnabled(bool(cursor.queue))
        is_done = project.queues.states[cursor.image] == ImageState.DONE
        if (item and item.kind == "unreviewed") or not (item or selected or is_done):
            self._show_unfinished(cursor)
        elif item:
            votes: dict[str, list[str]] = {}
            for name, label in item.votes.items():
                votes.setdefault(label, []).append(name)
            place, total = cursor.position()
            choices = self._choices_for(votes, styles, item)
            self._show(
                f"{place:,} of {total:,} open",
                _question(item, project.classes),
                choices,
                (_suggestion(item), reason(project, item)),
            )
        elif selected:
            several = len(cursor.selection) > 1
            heading = f"{len(cursor.selection)} boxes" if several else "Selected box"
            choices = self._choices_for({} if several else selected.votes, styles, None)
            self._show(heading, "Give it another class, or reject it.", choices)
        elif cursor.queue:
            text = "Click a box to see why it is there, or go on with the queue."
            onward = [(f"Next item ({key_text('next_item')})", "next_item")]
            self._show(f"{len(cursor.queue):,} open", text, onward=onward)
        else:
            self._show_finished(cursor)

    def _show_unfinished(self, cursor: Cursor) -> None:
        queues = self._session.project.queues
        waiting = int(((queues.states != ImageState.DONE) & queues.within).sum())
        boxes = int(queues.final[cursor.image])
        keys = key_text("accept" if cursor.item else "done")
        onward = [
            (
                f"Done, with {counted(boxes, 'box')} ({keys})" if boxes else f"Done: it is clean ({keys})",
                "done",
            ),
            (f"Draw a box ({key_text('draw')})", "draw"),
        ]
        self._show(f"{counted(waiting, 'image')} to go", _QUESTIONS["unreviewed"], onward=onward)

    def _show_finished(self, cursor: Cursor) -> None:
        queues = self._session.project.queues
        answered = queues.answered[cursor.kind]
        heading = f"All {answered:,} decided" if answered > 1 else "Nothing open here"
        onward = []
        if following := cursor.next_queue():
            title = f"{TITLES[following]}: {len(queues[following]):,} ({key_text('next_queue')})"
            onward.append((title, "next_queue"))
        if blocking := sum(len(queues[kind]) for kind in BLOCKING):
            text = f"{counted(blocking, 'item')} in other queues must be decided before an export."
        elif queues.import_questions:
            text = "A question about the label files, under Files, must be answered before an export."
        elif waiting := int((queues.states != ImageState.DONE).sum()):
            text = f"{counted(waiting, 'image')} must still be marked done, or will stay out of an export."
        else:
            text = "The labels are ready to export." + " Checking the other queues can improve them." * bool(
                onward
            )
            onward.insert(0, (f"Export… ({key_text('go_export')})", "go_export"))
        self._show(heading, text, onward=onward)

    def _show(
        self,
        heading: str,
        question: str,
        choices: Sequence[Answer] = (),
        advice: tuple[str, str] = ("", ""),
        onward: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.heading.setText(heading)
        self.question.setText(question)
        self._pictured = [choice.answer for choice in choices if choice.is_tall]
        self._explain_pictures()
        while len(self.buttons) < len(choices):
            self.buttons.append(new := AnswerButton(self.examples))
            new.clicked.connect(partial(self._answer, new))
            self._choices.addWidget(new)
            self.setTabOrder(self.buttons[-2] if len(self.buttons) > 1 else self._steps[-1], new)
        for place, choice_button in enumerate(self.buttons):
            if place < len(choices):
                choice_button.show_choice(choices[place])
            choice_button.setVisible(place < len(choices))
        for label, text in zip((self.suggestion, self.reason), advice, strict=True):
            label.setText(text)
            label.setVisible(bool(text))
        for place, onward_button in enumerate(self.onward_buttons):
            if place < len(onward):
                title, self._onward[place] = onward[place]
                onward_button.setText(literal(title))
                onward_button.setAccessibleName(title)
            onward_button.setVisible(place < len(onward))

    def _explain_pictures(self) -> None:
        which = (
            "the agreed boxes that look most like it"
            if self.examples.are_alike
            else "examples that all labelers agreed on"
        )
        self._about_examples.setText(f"Pictures: {which}.")
        self._about_examples.setVisible(any(map(self.examples.has, self._pictured)))

    def _choices_for(
        self, votes: Mapping[str, Sequence[str]], styles: Mapping[str, int], item: Item | None
    ) -> list[Answer]:
        classes, suggested = self._session.project.classes, item.suggestion if item else None
        ranked = sorted(classes, key=lambda name: (name != suggested, -len(votes.get(name, ()))))
        likely = [name for name in ranked if name in votes or name == suggested]
        listed = ranked if len(classes) <= _ALL_CLASSES_UP_TO else (likely or ranked)[:_ALL_CLASSES_UP_TO]
        # With few classes every row keeps its place from item to item, for the mouse's sake.
        tall = ranked if len(classes) <= _WITH_EXAMPLES else likely[:_WITH_EXAMPLES]
        choices = [
            Answer(
                name,
                str(digit) if digit <= 9 else "",
                name,
                tuple((voter, theme.labeler_colour(styles.get(voter, 0))) for voter in votes.get(name, ())),
                name == suggested,
                name in tall and (len(self._session.project.labelers) > 1 or self.examples.are_alike),
            )
            for digit, name in enumerate(classes, 1)
            if name in listed
        ]
        if len(listed) < len(classes):
            choices.append(Answer(OTHER, key_text("other_class"), "Another class…"))
        if item and item.partner:
            choices.append(Answer(JOIN, key_text("join"), "One object: join them", is_suggested=True))
        return [
            *choices,
            Answer(REJECT, key_text("reject"), "Not a defect", is_suggested=suggested == REJECT),
        ]

    def _list_queues(self, current: Listing) -> None:
        queues = self._session.project.queues
        kinds: list[Listing] = [kind for kind in KINDS if kind in ("tie", current) or queues[kind]]
        if queues.errors_left is not None or current == "all":
            kinds.insert(0, "all")
        if kinds != [self.queues.itemData(place) for place in range(self.queues.count())]:
            self.queues.clear()
            for kind in kinds:
                self.queues.addItem("", kind)
        for place, kind in enumerate(kinds):
            done = f", {queues.answered[kind]:,} answered" if queues.answered[kind] else ""
            self.queues.setItemText(place, f"{TITLES[kind]}: {len(queues[kind]):,} open{done}")
        self.queues.setCurrentIndex(kinds.index(current))

    def _answer(self, pressed: AnswerButton) -> None:
        self.answered.emit(pressed.choice.answer)

    def _go_onward(self, place: int) -> None:
        self.asked_for.emit(self._onward[place])


def _question(item: Item, classes: Sequence[str]) -> str:
    if item.set_aside and item.kind != "doubtful":
        return f"Set aside, since few drew it. {key_text('restore')} restores it."
    strays = [f"{name} wrote {label}" for name, label in item.votes.items() if label not in classes]
    return _QUESTIONS[item.kind] + (f" {', '.join(strays[:3])}." if strays else "")


def _suggestion(item: Item) -> str:
    answer = {REJECT: "not a defect", JOIN: "join them"}.get(item.suggestion, item.suggestion)
    has_odds = item.advised or item.kind in ("tie", "stray", "lone", "overruled")
    sure = f", {100 * min(item.chance, 0.99):.0f} % sure" if has_odds else ""
    return f"Suggested ({key_text('accept')}): {answer}{sure}"
