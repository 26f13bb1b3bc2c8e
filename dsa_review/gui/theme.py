"""The look: one palette, the labelers' hues and dashes, and icons tinted to match."""

from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from dsa_review.model.assets import RESOURCES

# The greys are neutral, so that nothing tints the micrograph.
BACKDROP = "#141414"
FIELD = "#1b1b1b"
PANEL = "#242424"
RAISED = "#343434"
LINE = "#474747"
DISABLED = "#707070"
MUTED = "#a8a8a8"
TEXT = "#ececec"
ACCENT = "#3574d4"
SUGGESTED = "#243652"
TIE = "#ffd23f"
"""Kept for open ties."""
GOOD = "#5fe08b"
ERROR = "#ff7b72"
MODEL = "#c9a0ff"

GRID = 4
"""Margins and gaps are multiples of this."""

_ICONS = RESOURCES / "icons"
_HUES = ("#56b4e9", "#ff8c42", "#f08fd0", "#2fd0b5", "#9a9cff", "#c5d86d", "#e8c4a0")
_DASHES: tuple[tuple[float, ...], ...] = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5), (2.5, 2.5))

_STYLE = f"""
QToolTip {{ color: {TEXT}; background: {RAISED}; border: 1px solid {LINE}; padding: 4px; }}
QToolBar {{ border: none; spacing: 4px; padding: 4px; }}
QToolButton {{ border: 1px solid transparent; border-radius: 4px; padding: 4px; }}
QToolButton:hover {{ background: {RAISED}; }}
QToolButton:checked {{ background: {LINE}; }}
QPushButton {{ background: {RAISED}; border: 1px solid {LINE}; border-radius: 4px; padding: 5px 12px; }}
QPushButton:hover, QPushButton:checked {{ background: {LINE}; }}
QPushButton[role="primary"] {{ background: {ACCENT}; border-color: {ACCENT}; color: white; }}
QPushButton[role="primary"]:hover {{ border-color: {TEXT}; }}
QPushButton:disabled {{ background: {PANEL}; border-color: {RAISED}; color: {DISABLED}; }}
QPushButton:focus, QToolButton:focus {{ border-color: {TEXT}; }}
QCheckBox::indicator, QRadioButton::indicator, QAbstractItemView::indicator {{
    width: 14px; height: 14px; border: 1px solid {DISABLED}; border-radius: 3px; background: {FIELD};
}}
QRadioButton::indicator {{ border-radius: 8px; }}
QCheckBox::indicator:checked, QRadioButton::indicator:checked, QAbstractItemView::indicator:checked {{
    border-color: {ACCENT}; background: {ACCENT}; image: url("{(_ICONS / "ticked.svg").as_posix()}");
}}
QCheckBox::indicator:focus, QRadioButton::indicator:focus {{ border-color: {TEXT}; }}
QCheckBox::indicator:disabled, QRadioButton::indicator:disabled {{ background: {LINE}; }}
QMenu::indicator:non-exclusive:unchecked {{ border: 1px solid {DISABLED}; border-radius: 3px; }}
QToolButton::menu-indicator {{ image: none; }}
QLabel[role="title"] {{ font-size: 20px; font-weight: 600; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {MUTED}; }}
QLabel[role="error"] {{ color: {ERROR}; }}
QLabel[role="tie"] {{ color: {TIE}; }}
QFrame[role="notice"] {{ background: {RAISED}; border-left: 4px solid {ACCENT}; }}
QFrame[role="failure"] {{ background: #402626; border-left: 4px solid {ERROR}; }}
QToolBar#pages {{ background: {FIELD}; }}
QStatusBar {{ background: {FIELD}; }}
QStatusBar::item {{ border: none; }}
QSplitter::handle {{ background: {FIELD}; }}
"""


def apply_theme(app: QApplication) -> None:
    app.setStyle("Fusion")
    app.styleHints().setColorScheme(Qt.ColorScheme.Dark)
    palette, role = QPalette(QColor(RAISED), QColor(PANEL)), QPalette.ColorRole
    for colour, roles in (
        (FIELD, (role.Base,)),
        (PANEL, (role.AlternateBase,)),
        (RAISED, (role.ToolTipBase,)),
        (TEXT, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (MUTED, (role.PlaceholderText,)),
        (ACCENT, (role.Highlight, role.Accent)),
        (_HUES[0], (role.Link,)),
    ):
        for one in roles:
            palette.setColor(one, QColor(colour))
    for one in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, one, QColor(DISABLED))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)


def hue(number: int) -> str:
    """The colour of the nth labeler, or of the nth series in a plot."""
    return _HUES[number % len(_HUES)]


def dashes(number: int) -> tuple[float, ...]:
    """The nth labeler's dash pattern, in pen widths. With the hue, it tells 35 labelers apart."""
    return _DASHES[number % len(_DASHES)]


@cache
def icon(name: str, colour: str = TEXT) -> QIcon:
    """`name` is a file in resources/icons, without its suffix."""
    drawing = (_ICONS / f"{name}.svg").read_bytes().replace(b"currentColor", colour.encode())
    renderer, result = QSvgRenderer(QByteArray(drawing)), QIcon()
    for size in (16, 20, 40, 96):
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        result.addPixmap(pixmap)
        with QPainter(pixmap) as painter:
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
            painter.fillRect(pixmap.rect(), QColor(DISABLED))
        result.addPixmap(pixmap, QIcon.Mode.Disabled)
    return result
