"""What several pages share: here the smallest widgets and layouts. Any text they are given stays plain."""

import html
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from dsa_review.gui import theme

STRETCH = None
"""In `row` and `column`: space that grows."""
Part = QWidget | QLayout | None
NextStep = tuple[str, Callable[[], object]]
"""A button's text, and what it does."""


def literal(text: str) -> str:
    """For buttons, menus and tabs, where & would mark a mnemonic."""
    return text.replace("&", "&&")


def tooltip(text: str) -> str:
    """For tooltips, where Qt would take text that looks like HTML for HTML."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def set_role(widget: QWidget, role: str) -> None:
    """Give a widget one of the theme's roles: title, heading, muted, error, tie or primary."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


class Label(QLabel):
    """Shows text that is never taken for HTML. `role` is one of the theme's."""

    def __init__(self, text: str = "", role: str = "", wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setWordWrap(wrap)
        self.setProperty("role", role)


def button(text: str, clicked: Callable[[], object], primary: bool = False, icon: str = "") -> QPushButton:
    result = QPushButton(literal(text))
    result.setAccessibleName(text)
    # A click must not take the keys away from the page.
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    result.setProperty("role", "primary" if primary else "")
    if icon:
        result.setIcon(theme.icon(icon))
    result.clicked.connect(lambda: clicked())
    return result


def slider(name: str, lowest: int, highest: int) -> QSlider:
    result = QSlider(Qt.Orientation.Horizontal)
    result.setRange(lowest, highest)
    result.setAccessibleName(name)
    return result


def row(*parts: Part, margin: int = 0, gap: int = 2) -> QHBoxLayout:
    """`margin` and `gap` count steps of the grid."""
    return _filled(QHBoxLayout(), parts, margin, gap)


def column(*parts: Part, margin: int = 0, gap: int = 2) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, gap)


def _filled[Box: QBoxLayout](layout: Box, parts: tuple[Part, ...], margin: int, gap: int) -> Box:
    layout.setContentsMargins(*[margin * theme.GRID] * 4)
    layout.setSpacing(gap * theme.GRID)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def panel(layout: QLayout, role: str = "card") -> QFrame:
    """Put a layout on a raised surface. `role` is card or notice."""
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def scrolling(content: QWidget) -> QScrollArea:
    """Scrolls up and down only."""
    area = QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def accept_paths(event: QDropEvent) -> list[Path]:
    """The files being dragged or dropped. Only ever as a copy: after a move, the source may delete them."""
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    event.setDropAction(Qt.DropAction.CopyAction)
    event.setAccepted(bool(paths) and event.dropAction() == Qt.DropAction.CopyAction)
    return paths


class EmptyState(QWidget):
    """Fills an empty page with what is missing, and the next step."""

    def __init__(self, title: str, text: str, *buttons: QPushButton) -> None:
        super().__init__()
        self.title, self.text = Label(title, "title", wrap=True), Label(text, "muted", wrap=True)
        for label in (self.title, self.text):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        steps = row(STRETCH, *buttons, STRETCH)
        self.setLayout(column(STRETCH, self.title, self.text, steps, STRETCH, margin=8, gap=3))


class Banner(QFrame):
    """Shows a message in place, with at most one next step. It hides while there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.label = Label(wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._step: Callable[[], object] | None = None
        self.step_button = button("", self._take_step)
        close = QToolButton()
        close.setIcon(theme.icon("close"))
        close.setAccessibleName("Close this message")
        close.clicked.connect(self.clear)
        layout = row(self.label, self.step_button, close, margin=2)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def say(self, text: str, error: bool = False, step: NextStep | None = None) -> None:
        set_role(self, "failure" if error else "notice")
        self.label.setText(text)
        name, self._step = step or ("", None)
        self.step_button.setText(literal(name))
        self.step_button.setAccessibleName(name)
        self.step_button.setVisible(step is not None)
        self.setVisible(bool(text))

    def fail(self, text: str) -> None:
        self.say(text, error=True)

    def clear(self) -> None:
        self.label.clear()
        self.hide()

    def text(self) -> str:
        return self.label.text()

    def _take_step(self) -> None:
        step = self._step
        self.clear()
        if step:
            step()
