"""The Overview page: the steps of the job in order, and the next thing to do."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame

from dsa_review.gui import theme
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, literal, row, scrolling, set_role
from dsa_review.reports.overview import WorkStep, next_step, review_state, work_steps

_WIDTH = 1000


def go_to(session: Session, step: WorkStep) -> None:
    if step.action:
        session.trigger(step.action)
    elif step.queue:
        session.send(ShowQueue(step.queue))
    else:
        session.open_page(step.page)


class StepRow(QFrame):
    """Shows one step: its number or a tick, what is open in it, and its button."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.step: WorkStep | None = None
        self.mark, self.title, self.text = (
            Label(role="title"),
            Label(role="heading"),
            Label(role="muted", wrap=True),
        )
        self.mark.setFixedWidth(7 * theme.GRID)
        self.mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.button = button("", lambda: go_to(session, self.step) if self.step else None)
        self.button.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 28))
        inside = row(self.mark, column(self.title, self.text, gap=0), self.button, margin=3, gap=3)
        inside.setStretch(1, 1)
        self.setLayout(inside)

    def show_step(self, number: int, step: WorkStep, is_next: bool) -> None:
        self.step = step
        if step.state == "done":
            self.mark.setPixmap(theme.icon("check", theme.GOOD).pixmap(20, 20))
        else:
            self.mark.setText(str(number))
        self.mark.setEnabled(step.state != "later")
        self.title.setText(step.title + " (optional)" * (step.state == "optional"))
        self.text.setText(step.text)
        self.button.setText(literal(step.button))
        self.button.setAccessibleName(step.button)
        set_role(self.text, "tie" if step.count else "muted")
        set_role(self.button, "primary" if is_next else "")
        set_role(self, "notice" if is_next else "card")


class OverviewPage(Page):
    """Lists the steps of the job. Enter takes the next one."""

    shows_files = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows: list[StepRow] = []
        self._list = column(gap=1)
        steps = holder(column(self._list, STRETCH))
        steps.setMaximumWidth(_WIDTH)
        page = row(steps, STRETCH, margin=4)
        page.setStretch(0, 100)
        self._scroll = scrolling(holder(page))
        self.setLayout(column(self._scroll))
        self.add_tools(button("Manual", partial(session.trigger, "manual"), icon="file"))
        self.handlers["accept"] = partial(session.trigger, "next_step")
        session.said.connect(self.refresh_when_shown)  # A job on another page says so when it ends.

    def refresh(self) -> None:
        if not self.session.is_ready:
            self.finding.setText("The labels are being merged…")
            return
        steps = work_steps(self.project)
        following = next_step(steps)
        self.finding.setText(review_state(self.project.queues))
        while len(self.rows) < len(steps):
            self.rows.append(StepRow(self.session))
            self._list.addWidget(self.rows[-1])
        for place, line in enumerate(self.rows):
            line.setVisible(place < len(steps))
        for number, (line, step) in enumerate(zip(self.rows, steps, strict=False), 1):
            line.show_step(number, step, step is following)
        # On a small screen it may lie below the fold, which shows only once the rows are laid out.
        QTimer.singleShot(
            0, self, partial(self._scroll.ensureWidgetVisible, self.rows[steps.index(following)])
        )
