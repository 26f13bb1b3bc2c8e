"""Why is this box here? Its members, their files, the decisions and the rules that touched it."""

from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from itertools import combinations

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QTextBrowser, QWidget

from dsa_review.editing.editor import BoxRef
from dsa_review.editing.provenance import Explanation, Member
from dsa_review.gui import theme
from dsa_review.gui.keys import key_text
from dsa_review.gui.menus import tool_button
from dsa_review.gui.widgets import STRETCH, Label, column, row
from dsa_review.model.wording import length

_MEMBERS_LISTED = 24
_PAIRS_UP_TO = 4


class Inspector(QWidget):
    """Explains the selected box, and offers what can be done to it."""

    asked_for = Signal(str)
    """The id of an action."""
    member_taken_out = Signal(object)
    exception_switched = Signal(str, bool)
    noted = Signal(object, str)
    """With the box that the note was typed for."""

    def __init__(self) -> None:
        super().__init__()
        self._explanation: Explanation | None = None
        self.heading = Label("Why is this box here?", "heading")
        self.text = QTextBrowser(openLinks=False)
        self.text.setAccessibleName("Why is this box here?")
        self.text.setFrameShape(QFrame.Shape.NoFrame)
        self.text.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.text.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.text.setMinimumHeight(72)
        self.text.document().setDocumentMargin(2 * theme.GRID)
        self.text.anchorClicked.connect(self._follow)
        self._ref: BoxRef | None = None
        self.note = QLineEdit(placeholderText=f"Add a note ({key_text('note')})", maxLength=500)
        self.note.setAccessibleName("Note on this box")
        self.note.editingFinished.connect(self.save_note)
        titles = {"restore": "Restore", "split": "Split", "join": "Join", "rule_from_boxes": "Make a rule"}
        self.buttons = {
            name: tool_button(name, partial(self.asked_for.emit, name), title)
            for name, title in titles.items()
        }
        self.setLayout(
            column(self.heading, self.note, self.text, row(*self.buttons.values(), STRETCH, gap=0), gap=1)
        )

    def show_box(
        self,
        explanation: Explanation | None,
        selection: Sequence[BoxRef],
        styles: Mapping[str, int],
        pixel_nm: float | None,
    ) -> None:
        selected, ref = len(selection), next(iter(selection), None)
        if ref != self._ref or not self.note.isModified():
            self.note.setText(explanation.note if explanation else "")
        self._ref = ref
        self._explanation = explanation
        self.setVisible(explanation is not None)
        if explanation is None:
            return
        self.heading.setText(
            "Why is this box not in the labels?" if explanation.can_restore else "Why is this box here?"
        )
        self.text.setHtml(_page(explanation, styles, pixel_nm))
        self.buttons["restore"].setVisible(explanation.can_restore)
        self.buttons["split"].setVisible(selected == 1 and len(explanation.members) > 1)
        self.buttons["join"].setVisible(selected > 1)

    def save_note(self) -> None:
        if self._ref and self.note.isModified():
            self.note.setModified(False)
            self.noted.emit(self._ref, self.note.text())

    def _follow(self, link: QUrl) -> None:
        assert self._explanation
        if link.scheme() == "member":
            self.member_taken_out.emit(self._explanation.members[int(link.path())].box_id)
        else:
            effect = self._explanation.rules[int(link.path())]
            self.exception_switched.emit(effect.rule_id, not effect.excepted)


def _page(explanation: Explanation, styles: Mapping[str, int], pixel_nm: float | None) -> str:
    x1, y1, x2, y2 = explanation.box
    shape = f"{x2 - x1:.1f} × {y2 - y1:.1f} px at {x1:.1f}, {y1:.1f}"
    if pixel_nm:
        shape = f"{length(x2 - x1, pixel_nm)} × {length(y2 - y1, pixel_nm)}; {shape}"
    label = f"<b>{escape(explanation.label)}</b>, " if explanation.label else ""
    parts = [_line(f"{escape(explanation.state)}<br>{label}{_muted(shape)}")]
    parts += [_line(escape(decision)) for decision in explanation.decisions]
    for place, effect in enumerate(explanation.rules):
        link = f"<a href='rule:{place}'>{'Apply it again' if effect.excepted else 'Except this box'}</a>"
        parts.append(_line(f"{_muted(f'Rule: {effect.rule}')}<br>{escape(effect.effect)} {link}"))
    if explanation.members:
        parts.append(_members(explanation.members, styles))
        votes = ", ".join(f"{label} {len(voters)}" for label, voters in explanation.votes.items())
        parts.append(_line(_muted(f"Votes: {votes}")))
    if explanation.absent:
        parts.append(_line(_muted(f"Drew nothing here: {', '.join(explanation.absent[:_MEMBERS_LISTED])}")))
    if 1 < len(explanation.members) <= _PAIRS_UP_TO:
        pairs = (
            f"{a.labeler}–{b.labeler}\N{NO-BREAK SPACE}{explanation.ious[i][j]:.2f}"
            for (i, a), (j, b) in combinations(enumerate(explanation.members), 2)
        )
        parts.append(_line(_muted(f"Overlap (IoU): {', '.join(pairs)}")))
    files = dict.fromkeys(f"{member.labeler}: {member.file}" for member in explanation.members if member.file)
    if files:
        parts.append(_line("<br>".join(map(_muted, ["From the files", *list(files)[:_MEMBERS_LISTED]]))))
    return "".join(parts)


def _members(members: Sequence[Member], styles: Mapping[str, int]) -> str:
    rows = [[_muted("Labeler"), _muted("Class"), _muted("IoU with fused"), ""]]
    for place, member in enumerate(members[:_MEMBERS_LISTED]):
        colour = theme.labeler_colour(styles.get(member.labeler, 0))
        model = "" if member.score is None else _muted(f" (model {member.score:.2f})")
        rows.append(
            [
                f"<span style='color: {colour}'>{escape(member.labeler)}</span>",
                escape(member.label) + model,
                f"{member.iou:.2f}",
                f"<a href='member:{place}'>Take&nbsp;out</a>" if len(members) > 1 else "",
            ]
        )
    if (more := len(members) - _MEMBERS_LISTED) > 0:
        rows.append([_muted(f"{more} more")])
    cells = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in rows)
    return f"<table width='100%' cellspacing='0' style='margin-bottom: 4px; margin-top: 4px'>{cells}</table>"


def _line(markup: str) -> str:
    return f"<p style='margin: 0 0 4px 0'>{markup}</p>"


def _muted(text: str) -> str:
    return f"<span style='color: {theme.MUTED}'>{escape(text)}</span>"
