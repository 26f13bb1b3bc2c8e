"""The look: neutral greys, flat controls, a palette for classes and another for labelers, and icons."""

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
"""Kept for open questions."""
GOOD = "#5fe08b"
ERROR = "#ff7b72"
MODEL = "#c9a0ff"
"""Marks what a model made."""
OPENNESS = ("#ff2d6f", "#ff7fa6", "#ffd3e0", "#6f8fb0")
"""For sites that are closed, mostly closed, partly closed and sound."""
LINK = "#8ab4f8"

GRID = 4
"""Margins and gaps are multiples of this."""

_ICONS = RESOURCES / "icons"
# Classes are strong and solid, after Okabe and Ito. Labelers are pale, and told apart by their dashes too.
_CLASS_COLOURS = ("#3db5ff", "#ff8a2b", "#12d6a0", "#f26fc0", "#8f7dff", "#b4e33d", "#d9534f", "#00e5e5")
_LABELER_COLOURS = ("#b9c2ff", "#ffb9c4", "#a5ead9", "#f3d3a1", "#d7e6a3", "#e2bdf2", "#b5d9e8")
_DASHES: tuple[tuple[float, ...], ...] = ((5, 2), (1, 1.5), (5, 1.5, 1, 1.5), (2.5, 2.5), (9, 2))


def _url(icon_name: str) -> str:
    return f'url("{_ICONS.as_posix()}/{icon_name}.svg")'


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
    border-color: {ACCENT}; background: {ACCENT}; image: {_url("ticked")};
}}
QCheckBox::indicator:focus, QRadioButton::indicator:focus {{ border-color: {TEXT}; }}
QCheckBox::indicator:disabled, QRadioButton::indicator:disabled {{ background: {LINE}; }}
QMenu::indicator:non-exclusive:unchecked {{ border: 1px solid {DISABLED}; border-radius: 3px; }}
QToolButton::menu-indicator {{ image: none; }}
QComboBox, QAbstractSpinBox, QLineEdit {{
    background: {FIELD}; border: 1px solid {LINE}; border-radius: 4px; padding: 3px 6px;
}}
QComboBox {{ background: {RAISED}; combobox-popup: 0; }}
QAbstractSpinBox QLineEdit, QAbstractItemView QLineEdit {{ padding: 0; }}
QComboBox:focus, QAbstractSpinBox:focus, QLineEdit:focus {{ border-color: {ACCENT}; }}
QComboBox:disabled, QAbstractSpinBox:disabled, QLineEdit:disabled {{
    background: {PANEL}; border-color: {RAISED};
}}
QComboBox::drop-down, QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{
    border: none; width: 18px;
}}
QComboBox::down-arrow, QAbstractSpinBox::down-arrow {{
    image: {_url("arrow-down")}; width: 10px; height: 10px;
}}
QAbstractSpinBox::up-arrow {{ image: {_url("arrow-up")}; width: 10px; height: 10px; }}
QProgressBar {{ background: {LINE}; border: none; border-radius: 4px; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 4px; }}
QSlider::groove {{ background: {LINE}; height: 4px; border-radius: 2px; }}
QSlider::handle {{ background: {MUTED}; width: 14px; margin: -5px 0; border-radius: 7px; }}
QSlider::handle:focus {{ background: {TEXT}; }}
QScrollBar {{ background: {FIELD}; border: none; }}
QScrollBar:vertical {{ width: 12px; }}
QScrollBar:horizontal {{ height: 12px; }}
QScrollBar::handle {{
    background: {LINE}; border-radius: 4px; margin: 2px; min-height: 24px; min-width: 24px;
}}
QScrollBar::handle:vertical {{ min-width: 0; }}
QScrollBar::handle:horizontal {{ min-height: 0; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QTabWidget::pane {{ border: none; border-top: 1px solid {LINE}; top: -1px; }}
QTabBar::tab {{ color: {MUTED}; padding: 8px 16px; border-bottom: 3px solid transparent; }}
QTabBar::tab:hover {{ color: {TEXT}; }}
QTabBar::tab:selected {{ color: {TEXT}; border-bottom-color: {ACCENT}; }}
QTabBar::tab:selected:focus {{ background: {RAISED}; }}
QTableView {{ border: 1px solid {RAISED}; gridline-color: {RAISED}; }}
QTableView:focus {{ border-color: {ACCENT}; }}
QTableView::item {{ padding: 0 6px; }}
QTableView::item:selected {{ background: {LINE}; }}
FigureTable::item:selected {{ background: transparent; }}
QHeaderView {{ background: {FIELD}; }}
QHeaderView::section, QTableCornerButton::section {{ background: {RAISED}; border: none; padding: 4px 8px; }}
QWidget#heading {{ border-bottom: 1px solid {RAISED}; }}
*[role="title"] {{ font-size: 18px; font-weight: 600; }}
QToolButton[role="title"] {{ color: {DISABLED}; border: none; padding: 0; margin: 0 -3px; }}
QToolButton[role="title"]:hover {{ color: {TEXT}; background: none; }}
QFrame[role="card"] {{ background: {FIELD}; border-radius: 4px; }}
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
        (LINK, (role.Link,)),
    ):
        for one in roles:
            palette.setColor(one, QColor(colour))
    for one in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, one, QColor(DISABLED))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)


def class_colour(number: int) -> str:
    """The colour of the nth class. On a page, ask `Session.class_colour` by name."""
    return _CLASS_COLOURS[number % len(_CLASS_COLOURS)]


def labeler_colour(style: int) -> str:
    """The colour for a `Session.labeler_style`."""
    return _LABELER_COLOURS[style % len(_LABELER_COLOURS)]


def dashes(number: int) -> tuple[float, ...]:
    """The nth labeler's dash pattern, in pen widths. With the colour, it tells 35 labelers apart."""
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
