"""The audit's tab: models that never saw an image say which of its labels they doubt."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QPushButton, QStackedWidget

from dsa_review.experiments.audit import Audit, audit
from dsa_review.gui import theme
from dsa_review.gui.detector.series_tab import SeriesTab
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder
from dsa_review.project.items import TITLES, Kind

_PURPOSE = (
    "Three models are trained, and each judges only images that it has not seen. "
    "What they doubt goes into three queues. No label changes until you decide."
)
_QUEUES: dict[Kind, str] = {
    "false": "Labels where the models see no defect.",
    "misclassified": "Labels that the models take for another class.",
    "missed": "Defects that the models see and nobody labelled.",
}


class AuditTab(SeriesTab):
    """Starts an audit, and counts the doubts that it raised."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The audit", "Look for label errors")
        self.counts: dict[Kind, Label] = {}
        self.steps: dict[Kind, tuple[QPushButton, QPushButton]] = {}
        self.notes = Label(role="muted", wrap=True)
        grid = QGridLayout()
        grid.setSpacing(4 * theme.GRID)
        grid.setColumnStretch(1, 1)
        for line, (kind, meaning) in enumerate(_QUEUES.items()):
            self.counts[kind] = Label(role="title")
            self.steps[kind] = (
                button("One by one", partial(session.send, ShowQueue(kind)), icon="review"),
                button("In the gallery", partial(session.send, ShowQueue(kind, "gallery")), icon="gallery"),
            )
            words = holder(column(Label(TITLES[kind], "heading"), Label(meaning, "muted", wrap=True), gap=0))
            for place, widget in enumerate((self.counts[kind], words, *self.steps[kind])):
                grid.addWidget(widget, line, place)
        self._body = QStackedWidget()
        self._body.addWidget(self.runner.invitation("No findings yet", "Press “Look for label errors”."))
        heading = Label("Left to decide, the likeliest errors first", "heading")
        queues = holder(column(heading, grid, self.notes, STRETCH, margin=2, gap=4))
        queues.setMaximumWidth(720)
        self._body.addWidget(queues)
        self.lay_out("Audit the labels", _PURPOSE, self._body)

    def refresh(self) -> None:
        super().refresh()
        project = self.session.project
        audits = [one for one in project.snapshot().opinions.examinations if one.examiner == "audit"]
        self._body.setCurrentIndex(len(audits))
        self.notes.setText("\n".join(note for one in audits for note in one.notes))
        if self.session.is_ready:
            for kind, count in self.counts.items():
                count.setText(f"{len(project.queues[kind]):,}")
                for step in self.steps[kind]:
                    step.setEnabled(bool(project.queues[kind]))

    def start(self) -> None:
        snapshot, settings, machines = (
            self.session.project.snapshot(),
            self.settings(),
            self.device.machines(),
        )
        self.runner.start(
            "Preparing the labels",
            lambda watch, _ties: audit(snapshot, settings, machines=machines(), watch=watch),
            self._take,
        )

    def _take(self, result: Audit) -> None:
        if self.session.edit(lambda: self.session.project.store_examination(result.examination)):
            self.runner.tell("The audit is done. No label was changed.")
