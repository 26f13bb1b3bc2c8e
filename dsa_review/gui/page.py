"""The base of every page."""

from collections.abc import Callable
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, holder, row
from dsa_review.project.project import Project


class Page(QWidget):
    """Fills the window below its heading. It is built when first opened, and deleted when its project closes.

    The heading holds the page's title, its `finding` and its tools.
    """

    shows_files = False
    """It shows what lies in the project's folder. That changes unannounced, so each visit looks anew."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.handlers: dict[str, Callable[[], object]] = {}
        """By id in the action table. Such an action is enabled while this page shows."""
        self.finding = Label(wrap=True)
        """What the page has found, in one sentence."""
        self._tool_row = row()
        self.tools = holder(self._tool_row)
        self._is_stale = True
        session.changed.connect(self.refresh_when_shown)
        session.queues_ready.connect(self.refresh_when_shown)

    @property
    def project(self) -> Project:
        return self.session.project

    def add_tools(self, *tools: QWidget) -> None:
        """Put controls at the right end of the heading."""
        for tool in tools:
            self._tool_row.addWidget(tool)

    def refresh(self) -> None:
        """Show the project as it is now. Called on first show and after changes, but never while hidden.

        While `session.is_ready` is false, leave `project.queues` alone: another call follows.
        """

    def receive(self, request: Any) -> None:
        """Take one of `gui.requests`; a page names the types that it takes. It is showing and refreshed."""

    def may_close(self) -> bool:
        """Asked before the project or the window closes. The page may ask the user."""
        return True

    def shut_down(self) -> None:
        """The page is about to be deleted: end its processes. Its jobs are cancelled for it."""

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._is_stale or self.shows_files:
            self._is_stale = False
            self.refresh()

    def refresh_when_shown(self) -> None:
        self._is_stale = not self.isVisible()
        if not self._is_stale:
            self.refresh()
