"""The bar of pages at the window's edge."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QToolBar, QToolButton

from dsa_review.gui import theme
from dsa_review.gui.menus import tool_button
from dsa_review.gui.page_table import PAGES


class SideBar(QToolBar):
    def __init__(self, trigger: Callable[[str], None]) -> None:
        super().__init__("Pages", movable=False)
        self.setObjectName("pages")
        self.toggleViewAction().setVisible(False)
        self.buttons: dict[str, QToolButton] = {}
        for entry in PAGES:
            if entry.icon:
                action = f"go_{entry.name}"
                self.buttons[entry.name] = button = tool_button(action, partial(trigger, action), entry.title)
                button.setIconSize(QSize(20, 20))
                button.setCheckable(True)
                button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
                self.addWidget(button)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a low screen the names give way, so that every page stays one click away."""
        super().resizeEvent(event)
        line = self.fontMetrics().height()
        each = min((self.height() - 16) // len(self.buttons) - theme.GRID, line + 40)
        has_names, styles = each >= line + 32, Qt.ToolButtonStyle
        names = max(self.fontMetrics().horizontalAdvance(button.text()) for button in self.buttons.values())
        for button in self.buttons.values():
            button.setToolButtonStyle(
                styles.ToolButtonTextUnderIcon if has_names else styles.ToolButtonIconOnly
            )
            button.setFixedSize(names + 20 if has_names else 36, max(each, 28))
