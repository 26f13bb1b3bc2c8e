"""The tab for label once: a model of each labeler stands in on the images that the labeler did not see."""

from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QStackedWidget

from dsa_review.experiments.label_once import StandIn, make_stand_ins, plan_adoption
from dsa_review.gui.detector.series_tab import SeriesTab
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, literal, row, scrolling
from dsa_review.importing.updates import Change, apply_change

_PURPOSE = (
    "For projects where the labelers covered different images. A model learns from each labeler, and votes "
    "in their place on the training images that they did not see. Its boxes stay marked as model-made, "
    "a person outweighs it, and test labels stay human."
)


class LabelOnceTab(SeriesTab):
    """Trains a stand-in for each labeler, and offers to add their boxes."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Label once", "Train the stand-ins")
        self.stand_ins: list[StandIn] = []
        self.ticks: dict[str, QCheckBox] = {}
        self._empty, self._list = self.runner.invitation("", ""), scrolling(holder(column()))
        self._body = QStackedWidget()
        self._body.addWidget(self._empty)
        self._body.addWidget(self._list)
        self.lay_out("Label each image once", _PURPOSE, self._body)

    def refresh(self) -> None:
        super().refresh()
        models = ", ".join(labeler.name for labeler in self.session.project.labelers if labeler.is_model)
        self._empty.title.setText(f"In use: {models}" if models else "No stand-ins yet")
        self._empty.text.setText(
            "Train again to renew them, or remove them on the Labelers page."
            if models
            else "Press “Train the stand-ins”. You see how good each is before it joins the project."
        )
        self._body.setCurrentIndex(bool(self.stand_ins))

    def start(self) -> None:
        snapshot, settings, machines = (
            self.session.project.snapshot(),
            self.settings(),
            self.device.machines(),
        )
        self.runner.start(
            "Preparing the labels",
            lambda watch, _ties: make_stand_ins(snapshot, settings, machines(), watch),
            self._offer,
        )

    def _offer(self, stand_ins: list[StandIn]) -> None:
        self.stand_ins, self.ticks = stand_ins, {}
        layout = column(Label("Tick the models that should vote", "heading"), margin=2, gap=4)
        for one in stand_ins:
            self.ticks[one.person] = tick = QCheckBox(literal(f"Model of {one.person}"))
            tick.setChecked(one.recommended)
            tick.setEnabled(one.labeler is not None)
            role = "error" if one.labeler and one.warning else "muted"
            layout.addLayout(column(tick, Label(one.describe(), role, wrap=True), gap=1))
        self.adopt_button = button("Use the ticked models", self._adopt, primary=True, icon="check")
        layout.addLayout(row(self.adopt_button, STRETCH))
        layout.addStretch(1)
        self._list.setWidget(holder(layout))
        self.refresh()
        self.runner.tell("The stand-ins are trained. None votes until you choose it on the Study page.")

    def _adopt(self) -> None:
        ticked = [person for person, tick in self.ticks.items() if tick.isChecked()]
        chosen = [one if one.person in ticked else replace(one, labeler=None) for one in self.stand_ins]
        snapshot = self.session.project.snapshot()
        self.runner.start(
            "Merging",
            lambda watch, _ties: plan_adoption(snapshot, chosen, ticked, watch.progress),
            self._apply,
        )

    def _apply(self, change: Change) -> None:
        if not change.lines:
            self.runner.tell("Nothing changed.")
        elif self.session.edit(lambda: apply_change(self.session.project, change)):
            self.runner.tell(
                "\n".join(change.lines), step=("Review", lambda: self.session.open_page("review"))
            )
