"""Starting the window."""

import gc
import os
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication

from dsa_review.desktop_entry import ICON
from dsa_review.gui.main_window import MainWindow
from dsa_review.gui.theme import apply_theme
from dsa_review.model.errors import UserError


def configure(app: QApplication) -> None:
    app.setApplicationName("DSA Review")
    app.setDesktopFileName("dsa-review")
    app.setWindowIcon(QIcon(str(ICON)))
    apply_theme(app)
    # The window needs the interpreter's lock many times per frame, so a job must hand it over sooner.
    sys.setswitchinterval(0.0005)
    # A dense image makes thousands of short-lived rectangles, which must not set off a full collection.
    gc.set_threshold(50_000)


class _FileOpener(QObject):
    """macOS announces a double-clicked file with an event, and not as an argument."""

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        window = self.parent()
        if isinstance(event, QFileOpenEvent) and isinstance(window, MainWindow):
            window.open_project(Path(event.file()))
            return True
        return False


def run_window(project: Path | None) -> int:
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise UserError(
            "There is no display for the window. Start it on a desktop, or use the commands (--help)."
        )
    app = QApplication(sys.argv[:1])
    configure(app)
    window = MainWindow()
    window.crashes.install()
    if sys.platform == "darwin":
        app.installEventFilter(_FileOpener(window))
    signal.signal(signal.SIGINT, lambda *_: window.close())
    if project:
        window.open_project(project)
    if not window.session.preferences.contains("geometry"):
        window.setWindowState(Qt.WindowState.WindowMaximized)
    window.show()
    gc.freeze()  # A full collection would otherwise stall the window while it walks every module.
    return app.exec()
