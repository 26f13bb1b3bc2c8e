"""What shows while no project is open."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLabel, QListWidget, QListWidgetItem

from dsa_review.gui import theme
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ImportPaths
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, accept_paths, button, column, holder, row, tooltip
from dsa_review.model.places import PROJECT_FILE

_STEPS = (
    ("new", "New project…", "add", "Pick or drop your images and each labeler's export."),
    ("open", "Open a project…", "folder", "Go on where you left off."),
    ("demo", "Try the demo", "play", "Simulated images and labelers, with ties to break."),
)


class StartPage(Page):
    """Offers a new project, the recent ones and the demo."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setAcceptDrops(True)
        logo = QLabel()
        logo.setPixmap(QApplication.windowIcon().pixmap(56, 56))
        purpose = Label("Merge several people's defect boxes into one dataset, and train on it.", "muted")
        heading = row(
            logo, column(STRETCH, Label("DSA Review", "title"), purpose, STRETCH, gap=1), STRETCH, gap=4
        )
        self.buttons, steps = {}, column(gap=2)
        for name, title, icon, text in _STEPS:
            self.buttons[name] = step = button(
                f" {title}", partial(session.trigger, name), name == "new", icon
            )
            step.setFixedSize(180, 40)
            steps.addLayout(row(step, Label(text, "muted"), STRETCH, gap=4))

        self.recent = QListWidget()
        self.recent.setAccessibleName("Recent projects")
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent.setStyleSheet("QListWidget::item { padding: 4px; }")
        self._folders = session.recent_projects()
        for folder in self._folders:
            item = QListWidgetItem(theme.icon("folder"), f"{folder.name}\n{folder.parent}", self.recent)
            item.setToolTip(tooltip(str(folder)))
        self.recent.setFixedHeight(min(len(self._folders), 6) * self.recent.sizeHintForRow(0) + 4)
        self.recent.setCurrentRow(0)
        for signal in (self.recent.itemClicked, self.recent.itemActivated):
            signal.connect(lambda item: session.open(self._folders[self.recent.row(item)]))
        recent = holder(column(Label("Recent projects", "heading"), self.recent))
        card = holder(column(heading, steps, recent, gap=7))
        recent.setVisible(bool(self._folders))
        card.setMinimumWidth(600)
        self.setLayout(column(STRETCH, row(STRETCH, card, STRETCH), STRETCH, margin=4))
        self.setFocusProxy(self.recent if self._folders else self.buttons["new"])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        if not (paths := accept_paths(event)):
            return
        if paths[0].name == PROJECT_FILE or (paths[0] / PROJECT_FILE).is_file():
            self.session.open(paths[0])
        else:
            self.session.send(ImportPaths(paths))
