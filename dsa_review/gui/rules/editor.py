"""One rule under the expert's hands: its sentence, and what it does while its fields change."""

from functools import partial
from itertools import pairwise
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QWidget

from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.sentences import Field, parts, with_field
from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.rule_preview import (
    ChangedAreas,
    Difference,
    Preview,
    exceptions,
    image_difference,
    preview,
)
from dsa_review.gui.jobs import Latest
from dsa_review.gui.keys import key_text
from dsa_review.gui.menus import tool_button
from dsa_review.gui.rules.fields import allowed
from dsa_review.gui.rules.sentence import SentenceEditor
from dsa_review.gui.rules.viewer import DifferenceViewer
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, button, column, literal, row, set_role, tooltip
from dsa_review.gui.widgets.fields import MenuButton
from dsa_review.gui.widgets.flow import Flow
from dsa_review.gui.widgets.histogram import LimitChart
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot

_MOST_EXCEPTIONS_LISTED = 200
_BOXES_COUNTED_AT_ONCE = 50_000
"""Below this, a note that the totals are on their way would only flicker."""


class RuleEditor(QWidget):
    """Shows one rule's fields, and previews the rule while they change."""

    finished = Signal()
    """A field has come to rest, and `rule` may be saved."""
    accepted = Signal()
    discarded = Signal()
    proposal_wanted = Signal()
    example_chosen = Signal()
    previewed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._snapshot: Snapshot | None = None
        self.rules: tuple[Rule, ...] = ()
        """The list on trial."""
        self.index: int | None = None
        self.preview: Preview | None = None
        """Of `rules`. None while it is being worked out."""
        self._places: ChangedAreas | None = None
        """The latest known, so that stepping goes on while new totals are counted."""
        self._seeks_example = self._seeks_first = self._is_edited = False
        self._totals = Latest(self)
        self._totals.succeeded.connect(self._show_totals)
        self._totals.failed.connect(lambda message: session.say(message, error=True))

        self.title, self.evidence = Label(role="heading", wrap=True), Label(role="muted", wrap=True)
        self.accept_button = button(
            f"Apply this rule ({key_text('accept')})", self.accepted.emit, True, "check"
        )
        self.discard_button = button("Not now", self.discarded.emit)
        text = f"Next proposed rule ({key_text('next_proposal')})"
        self.proposal_button = button(text, self.proposal_wanted.emit, primary=True)
        self.sentence, self.chart = SentenceEditor(), LimitChart(session.class_colour)
        self.summary = Label(role="heading", wrap=True)
        self.viewer = DifferenceViewer(session, self._compare)
        self.position = Label()
        self._steppers = [
            tool_button(name, partial(self.step, way))
            for name, way in (("previous_item", -1), ("next_item", 1))
        ]
        self.except_button = button("Except this box", self.toggle_exception)
        self.exceptions_button = MenuButton("Exceptions")
        self.example_button = button("Make a rule from this box", self.example_chosen.emit, icon="rules")
        self.example_button.setToolTip(tooltip(key_text("rule_from_boxes")))
        self.review_button = button("Open in Review", self.open_in_review)
        self._lay_out()

        self.exceptions_button.choices.aboutToShow.connect(self._list_exceptions)
        self.sentence.edited.connect(self._edit)
        self.sentence.confirmed.connect(self.viewer.setFocus)
        self.chart.dragged.connect(self._drag_limit)
        for source in self.sentence, self.chart:
            source.finished.connect(self._finish)
        self.viewer.selection_changed.connect(self._show_place)

    @property
    def rule(self) -> Rule | None:
        return None if self.index is None else self.rules[self.index]

    def show_rules(
        self, snapshot: Snapshot, rules: tuple[Rule, ...], index: int | None, seek: bool = False
    ) -> None:
        """Try `rules`, with rule `index` in the fields. With `seek`, go to a place that it changes."""
        self._seeks_example |= seek
        if self._snapshot and self._snapshot.images is not snapshot.images:
            self._places = None
        if seek:
            self._seeks_first, self._places = True, None
            self.chart.show_distribution(None)
        if seek or (snapshot, rules, index) != (self._snapshot, self.rules, self.index):
            self._snapshot, self.rules, self.index = snapshot, rules, index
            self._show_sentence()
            self._try()
        self.sentence.setVisible(index is not None)
        self.viewer.show_comparison(index is not None)
        self.chart.setVisible(bool(self.rule and self.rule.limit))

    def show_heading(self, title: str, text: str, is_proposal: bool) -> None:
        self.title.setText(title)
        self.evidence.setText(text)
        self.evidence.setVisible(bool(text))
        self.accept_button.setVisible(is_proposal)
        self.discard_button.setVisible(is_proposal)

    def stay(self) -> None:
        """Keep showing what the expert has picked, whatever the totals find."""
        self._seeks_example = self._seeks_first = False

    def step(self, way: int) -> None:
        if self.index is None:
            self.viewer.show_image(self.viewer.image + way)
        elif places := self._places:
            now = places.index_at(self.viewer.place) if self.viewer.place else None
            index = places.nearest(self.viewer.image) + min(way, 0) if now is None else now + way
            self.viewer.show_place(places[index % len(places)])
            ahead = (places[(index + step) % len(places)].image for step in (1, 2, -1))
            self._session.images.read_ahead(map(self._session.project.image_file, ahead))

    def toggle_exception(self) -> None:
        viewer, rule = self.viewer, self.rule
        if not rule or not self.except_button.isEnabled():
            self._session.hint("Select one box that the rule changes, or one that is excepted from it.")
            return
        ends = viewer.selection_is_excepted()
        # Only the chosen piece of a merged box is excepted. Ending finds it from any piece.
        ref = BoxRef(viewer.image, viewer.selected[0], merged=ends)
        self.stay()
        self._session.edit(lambda: edits.except_from(self._session.project, ref, rule.id, not ends))

    def open_in_review(self) -> None:
        viewer = self.viewer
        self._session.show_image(
            viewer.image, viewer.place.box if viewer.place else None, *viewer.selected[:1]
        )

    def _lay_out(self) -> None:
        heading = row(self.title, self.discard_button, self.accept_button, self.proposal_button)
        heading.setStretch(0, 1)
        steps = row(self.summary, self._steppers[0], self.position, self._steppers[1], gap=1)
        steps.setStretch(0, 1)
        line = QFrame(frameShape=QFrame.Shape.HLine, frameShadow=QFrame.Shadow.Sunken)
        tools = Flow()
        for tool in self.except_button, self.exceptions_button, self.example_button, self.review_button:
            tools.addWidget(tool)
        parts = heading, self.evidence, self.sentence, self.chart, line, steps, self.viewer, tools
        self.setLayout(layout := column(*parts))
        layout.setStretchFactor(self.viewer, 1)
        self.setFocusProxy(self.viewer)

    def _edit(self, name: str, value: Any) -> None:
        if self.index is not None and (rule := with_field(self.rules[self.index], name, value)) != self.rule:
            self.rules = (*self.rules[: self.index], rule, *self.rules[self.index + 1 :])
            self._is_edited = self._seeks_example = True
            if name == rule.limit:
                self.chart.show_marks((value,))
            self._try()

    def _drag_limit(self, limit: float) -> None:
        if rule := self.rule:
            field = next(
                (part for part in parts(rule) if isinstance(part, Field) and part.name == rule.limit), None
            )
            self._edit(rule.limit, allowed(field.type, limit) if field else limit)
        self._show_sentence()

    def _show_sentence(self) -> None:
        if self.rule and self._snapshot:
            self.sentence.show_rule(self.rule, self._snapshot.evidence)
            controls = [field.control for field in self.sentence.fields.values()]
            for first, second in pairwise([self.proposal_button, *controls]):
                self.setTabOrder(first, second)

    def _finish(self) -> None:
        if self._is_edited:
            self._is_edited = False
            self.finished.emit()

    def _try(self) -> None:
        """The image at once, the totals when they come."""
        snapshot, rules, index = self._snapshot, self.rules, self.index
        assert snapshot
        self.preview = None
        set_role(self.summary, "muted")
        if self._seeks_first or len(snapshot.evidence.boxes) > _BOXES_COUNTED_AT_ONCE:
            self.summary.setText("Counting across the project…")
        self.viewer.redraw()
        self._totals.run(partial(preview, snapshot, rules, index))

    def _compare(self, image: int) -> tuple[Difference, str] | None:
        snapshot = self._snapshot
        if snapshot is None or not (self._session.is_matched(snapshot)):
            return None  # The boxes are still being matched.
        return image_difference(snapshot, self.rules, self.index, image), self.rule.id if self.rule else ""

    def _show_totals(self, result: Preview) -> None:
        self.preview, self._places = result, result.places
        text = result.summary
        if self.rule is None:
            text = f"Together: {text[0].lower()}{text[1:]}" if self.rules else "No rule applies yet"
        elif not self.rule.enabled:
            text = f"If switched on: {text[0].lower()}{text[1:]}"
        self.summary.setText(text)
        set_role(self.summary, "heading")
        self.chart.show_distribution(result.distribution, result.limits)
        if self.viewer.difference is None:
            self.viewer.redraw()
        self._seek()
        self._show_place()
        self.previewed.emit()

    def _seek(self) -> None:
        """A newly chosen rule starts at its first example. An edited one stays as near as it can."""
        if self.preview and self._seeks_example:
            places, place = self.preview.places, self.viewer.place
            if self.index is not None and len(places):
                now = 0 if self._seeks_first else places.index_at(place) if place else None
                self.viewer.show_place(places[places.nearest(self.viewer.image) if now is None else now])
            self.stay()

    def _show_place(self) -> None:
        viewer, rule = self.viewer, self.rule
        if rule is None:
            self.position.setText(f"Image {viewer.image + 1:,} of {len(self._session.project.images):,}")
        elif (places := self._places) is None:
            self.position.clear()
        else:
            now = places.index_at(viewer.place) if viewer.place else None
            text = (
                counted(len(places), "example") if now is None else f"Example {now + 1:,} of {len(places):,}"
            )
            self.position.setText(text)
        for stepper in self._steppers:
            stepper.setEnabled(rule is None or bool(self._places))

        rows, is_saved = viewer.selected_rows(), bool(rule and rule.id)
        ends = is_saved and viewer.selection_is_excepted()
        is_changed = bool(viewer.difference and viewer.difference.changed[rows].any())
        self.except_button.setVisible(is_saved)
        self.except_button.setEnabled(is_saved and len(rows) == 1 and (ends or is_changed))
        self.except_button.setText(
            f"{'End the exception' if ends else 'Except this box'} ({key_text('except')})"
        )
        count = len(exceptions(self._snapshot, rule.id)) if self._snapshot and rule and is_saved else 0
        self.exceptions_button.setVisible(count > 0)
        self.exceptions_button.setText(counted(count, "exception"))
        self.example_button.setEnabled(bool(rows))
        self.example_button.setText(f"Make a rule from {'these boxes' if len(rows) > 1 else 'this box'}")

    def _list_exceptions(self) -> None:
        assert self._snapshot and self.rule
        menu = self.exceptions_button.choices
        menu.clear()
        for place in exceptions(self._snapshot, self.rule.id)[:_MOST_EXCEPTIONS_LISTED]:
            text = f"{self._snapshot.images[place.image].path} at {place.box[0]:.0f}, {place.box[1]:.0f}"
            menu.addAction(literal(text), partial(self.viewer.show_place, place))
