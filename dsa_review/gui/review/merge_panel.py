"""How the labelers' boxes are merged, with a preview of what other settings would change."""

from functools import partial
from typing import Any, get_args

import msgspec
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QRadioButton,
    QWidget,
)

from dsa_review.consensus.settings import DEFAULT_THRESHOLDS, Keep, Method, Settings
from dsa_review.editing.comparison import Comparison, compare
from dsa_review.gui import theme
from dsa_review.gui.jobs import Latest
from dsa_review.gui.menus import tool_button
from dsa_review.gui.review.weights import WeightsForm
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import (
    STRETCH,
    Label,
    button,
    column,
    holder,
    row,
    scrolling,
    set_role,
    slider,
)
from dsa_review.model.wording import counted

_METHODS: dict[Method, tuple[str, str]] = {
    "matched": (
        "Matched (recommended)",
        "One box per labeler in a cluster. Allows for small boxes and each labeler's box size. "
        "Stray classes do not vote.",
    ),
    "paper": (
        "Paper",
        "Every box that overlaps a seed box enough joins it. Every box votes, stray classes too.",
    ),
}
_KEEP: dict[Keep, tuple[str, str]] = {
    "automatic": (
        "Automatic",
        "With up to three labelers on an image, all is kept. "
        "With more, the matched method sets doubtful boxes aside.",
    ),
    "any": ("What any labeler drew", "Nothing is set aside."),
    "majority": ("What the majority drew", "The rest is set aside, and stays in the queue of lone boxes."),
    "all": ("What all labelers drew", "The rest is set aside, and stays in the queue of lone boxes."),
}


class MergePanel(QWidget):
    """Edits a draft of the merge settings, and counts what it would change."""

    previewed = Signal()
    stepped = Signal(int)
    """To the next or previous difference."""
    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.comparison: Comparison | None = None
        """Of the settings in the panel, if they are not the project's."""
        self._draft = self._based_on = session.project.settings
        self._preview = Latest(self)
        self._preview.succeeded.connect(self._show_comparison)
        self._preview.failed.connect(partial(session.say, error=True))

        self.methods = {method: QRadioButton(title) for method, (title, _) in _METHODS.items()}
        for method, radio in self.methods.items():
            radio.toggled.connect(partial(self._switch_method, method))
        self._method_text, self._keep_text = Label(role="muted", wrap=True), Label(role="muted", wrap=True)
        self.threshold, self._threshold_text = (
            slider("Overlap that makes a cluster", 5, 95),
            Label(),
        )
        self.threshold.valueChanged.connect(lambda percent: self._change(threshold=percent / 100))
        self.keep = QComboBox()
        self.keep.setAccessibleName("What is kept")
        for keep in get_args(Keep):
            self.keep.addItem(_KEEP[keep][0], keep)
        self.keep.currentIndexChanged.connect(lambda: self._change(keep=self.keep.currentData()))
        # After a click, Space must still step through the differences.
        for control in (*self.methods.values(), self.threshold, self.keep):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.weights = WeightsForm()
        self.weights.weighed.connect(self._weigh)
        controls = column(
            row(*self.methods.values(), STRETCH),
            self._method_text,
            self._threshold_text,
            self.threshold,
            row(Label("Keep"), self.keep, STRETCH),
            self._keep_text,
            Label("Each labeler's weight in votes and fused boxes", wrap=True),
            self.weights,
            STRETCH,
        )
        self._counts = QGridLayout()
        self._counts.setVerticalSpacing(2)
        self._counts.setColumnStretch(0, 1)
        self._counts.setHorizontalSpacing(4 * theme.GRID)
        self.summary = Label(wrap=True)
        self._steps = [
            tool_button(name, partial(self.stepped.emit, by))
            for name, by in (("previous_item", -1), ("next_item", 1))
        ]
        for step, name in zip(self._steps, ("Previous difference", "Next difference"), strict=True):
            step.setAccessibleName(name)
            step.setToolTip(name)
        self.apply_button = button("Apply", self._apply, primary=True)
        summary = row(self.summary, *self._steps, gap=0)
        summary.setStretch(0, 1)
        layout = column(
            Label("Merge settings", "title"),
            scrolling(holder(controls)),
            self._counts,
            summary,
            row(
                button("Defaults", self._use_defaults),
                STRETCH,
                button("Close", self.closed.emit),
                self.apply_button,
            ),
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def start(self) -> None:
        """From the project's settings."""
        self._draft = self._based_on = self._session.project.settings
        self.refresh()

    def stop(self) -> None:
        self._preview.cancel()
        self.comparison = None

    def refresh(self) -> None:
        project = self._session.project
        if project.settings != self._based_on:
            self._draft = self._based_on = project.settings
        self.comparison = None
        self._change()

    def _switch_method(self, method: Method, is_on: bool) -> None:
        if is_on and method != self._draft.method:
            self._change(method=method, threshold=None)

    def _weigh(self, name: str, weight: float) -> None:
        self._change(
            weights={who: say for who, say in (self._draft.weights | {name: weight}).items() if say != 1}
        )

    def _use_defaults(self) -> None:
        self._change(**_merge_fields(Settings()))

    def _change(self, **fields: Any) -> None:
        draft = msgspec.structs.replace(self._draft, **fields)
        if fields.get("threshold") == DEFAULT_THRESHOLDS[draft.method]:
            draft = msgspec.structs.replace(draft, threshold=None)
        self._draft = draft
        self.methods[draft.method].setChecked(True)
        with QSignalBlocker(self.threshold), QSignalBlocker(self.keep):
            self.threshold.setValue(round(draft.overlap * 100))
            self.keep.setCurrentIndex(self.keep.findData(draft.keep))
        self.weights.show_weights(self._session.project.evidence.labelers, draft.weights)
        self._method_text.setText(_METHODS[draft.method][1])
        self._keep_text.setText(_KEEP[draft.keep][1])
        self._threshold_text.setText(f"Overlap (IoU) that makes a cluster: {draft.overlap:.2f}")
        self.apply_button.setEnabled(draft != self._based_on)
        self.summary.setText("Working out what changes…")
        self._preview.run(partial(compare, self._session.project.snapshot(), draft))

    def _show_comparison(self, comparison: Comparison) -> None:
        is_trial = comparison.trial.settings != self._based_on
        self.comparison = comparison if is_trial else None
        rows = [("", "Now", "After" * is_trial)]
        rows += [
            (name, f"{now:,}", f"{after:,}" * is_trial) for name, (now, after) in comparison.counts.items()
        ]
        for number, texts in enumerate(rows):
            for place, text in enumerate(texts):
                if not self._counts.itemAtPosition(number, place):
                    self._counts.addWidget(
                        Label(),
                        number,
                        place,
                        Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft,
                    )
                label: Any = self._counts.itemAtPosition(number, place).widget()  # type: ignore[union-attr]
                label.setText(text)
                set_role(label, "heading" if number and is_trial and texts[1] != texts[2] else "muted")
        images = len(comparison.images)
        if images:
            self.summary.setText(
                f"Final boxes: {len(comparison.gained):,} come and {len(comparison.lost):,} go, "
                f"on {counted(images, 'image')}."
            )
        else:
            self.summary.setText(
                "No final box comes or goes." if is_trial else "Change a setting to see what it would do."
            )
        for step in self._steps:
            step.setEnabled(bool(images))
        self.previewed.emit()

    def _apply(self) -> None:
        project = self._session.project
        if self._session.edit(
            partial(project.change_settings, "Change the merge settings", **_merge_fields(self._draft))
        ):
            self.closed.emit()


def _merge_fields(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ("method", "threshold", "weights", "keep")}
