"""The frame of the pages: the bar of sections at the window's edge, and the heading above each page."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolBar, QToolButton, QWidget

from dsa_review.gui import theme
from dsa_review.gui.keys import key_text
from dsa_review.gui.page import Page
from dsa_review.gui.page_table import SECTIONS, PageEntry
from dsa_review.gui.widgets import Label, column, holder, literal, row


class SectionButton(QToolButton):
    """Opens a section, and shows how many of its items are open."""

    count = 0

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.count:
            return
        with QPainter(self) as painter:
            font = painter.font()
            font.setPixelSize(10)
            font.setBold(True)
            painter.setFont(font)
            text = str(self.count) if self.count < 1000 else f"{self.count // 1000}k"
            width = max(painter.fontMetrics().horizontalAdvance(text) + 8, 14)
            plate = QRect(self.width() - width - 1, 1, width, 14)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.TIE))
            painter.drawRoundedRect(plate, 7, 7)
            painter.setPen(QColor(theme.BACKDROP))
            painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)


class SideBar(QToolBar):
    """Lists the sections in the order of the work. Each opens on the page that it last showed."""

    def __init__(self, open_page: Callable[[str], object]) -> None:
        super().__init__("Pages", movable=False)
        self.setObjectName("pages")
        self.toggleViewAction().setVisible(False)
        self.buttons: dict[str, SectionButton] = {}
        self._last_shown = {section: entries[0].name for section, entries in SECTIONS.items()}
        for section, (first, *_) in SECTIONS.items():
            self.buttons[section] = button = SectionButton()
            button.setText(section)
            button.setIcon(theme.icon(first.icon))
            button.setToolTip(f"{section} ({key_text(f'go_{first.name}')})")
            button.setIconSize(QSize(20, 20))
            button.setCheckable(True)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.clicked.connect(lambda _checked, section=section: open_page(self._last_shown[section]))
            self.addWidget(button)

    def show_page(self, entry: PageEntry) -> None:
        self._last_shown[entry.section] = entry.name
        for section, button in self.buttons.items():
            button.setChecked(section == entry.section)

    def show_count(self, section: str, count: int) -> None:
        button = self.buttons[section]
        if count != button.count:
            button.count = count
            button.setAccessibleDescription(f"{count:,} open" if count else "")
            button.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a low screen the names give way, so that every section stays one click away."""
        super().resizeEvent(event)
        line = self.fontMetrics().height()
        each = min((self.height() - 16) // len(self.buttons) - theme.GRID, line + 44)
        has_names, styles = each >= line + 32, Qt.ToolButtonStyle
        names = max(map(self.fontMetrics().horizontalAdvance, self.buttons))
        for button in self.buttons.values():
            button.setToolButtonStyle(
                styles.ToolButtonTextUnderIcon if has_names else styles.ToolButtonIconOnly
            )
            button.setFixedSize(names + 20 if has_names else 36, max(each, 28))


def framed(page: Page, entry: PageEntry, open_page: Callable[[str], object]) -> QWidget:
    """Put a page under its heading: its title beside those of its section, its finding and its tools."""
    titles = row(gap=4)
    for other in SECTIONS.get(entry.section, [entry]):
        if other is entry:
            titles.addWidget(Label(entry.title, "title"))
            continue
        titles.addWidget(tab := QToolButton())
        tab.setText(literal(other.title))
        tab.setProperty("role", "title")
        tab.setToolTip(key_text(f"go_{other.name}"))
        tab.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        tab.clicked.connect(partial(lambda name, _checked=False: open_page(name), other.name))
    page.finding.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    line = row(titles, page.finding, page.tools, gap=6)
    line.setStretch(1, 1)
    line.setContentsMargins(4 * theme.GRID, theme.GRID, 4 * theme.GRID, theme.GRID)
    heading = holder(line)
    heading.setObjectName("heading")
    heading.setMinimumHeight(11 * theme.GRID)
    layout = column(heading, page, gap=0)
    layout.setStretch(1, 1)
    frame = holder(layout)
    heading.setVisible(bool(entry.title))
    return frame
