"""The Gallery page: a queue, a class or a list of boxes as crops, decided many at once."""

from functools import partial
from typing import Any, Literal

from PySide6.QtWidgets import QApplication, QComboBox, QSpinBox, QStackedWidget

from dsa_review.editing import gallery
from dsa_review.editing.arranging import Arrangement
from dsa_review.editing.edits import accept_title
from dsa_review.editing.gallery import AS_SHOWN, BoxList, BoxSheet, QueueSheet, Sheet
from dsa_review.gui.action_table import DIGITS
from dsa_review.gui.gallery.filters import FilterBar
from dsa_review.gui.gallery.grid import CropGrid
from dsa_review.gui.jobs import JobBar
from dsa_review.gui.keys import key_text
from dsa_review.gui.menus import tool_button
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowCrops, ShowItem, ShowQueue
from dsa_review.gui.review.class_picker import ClassPicker
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Banner, EmptyState, button, column, holder, row
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.project.items import REJECT, TITLES, Listing
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.overview import errors_left_text

_Listing = tuple[Literal["queue", "class", "decided", "sent"], Any]
_SIDES = (64, 96, 128, 176, 240, 320)
_DECIDED_WITHOUT_A_THREAD = 12
_CLASS_BUTTONS = 5


class GalleryPage(Page):
    """Shows a queue, a class or a list of boxes as crops, to filter, sort and decide many at once."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sheet: Sheet | None = None
        self._choices: list[_Listing] = []
        self._choice: _Listing | None = None
        self._sent: BoxList | None = None
        self._rows_of_act: dict[int, list[int]] = {}
        """By an act's first decision, so that undoing it can select its crops again."""
        self.chooser = QComboBox(maxVisibleItems=24)
        self.chooser.setAccessibleName("What to show")
        self.chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.chooser.setMaximumWidth(300)
        self.chooser.activated.connect(lambda number: self._choose(self._choices[number]))
        self.banner, self.job_bar, self.filters = Banner(), JobBar(), FilterBar()
        self.filters.changed.connect(self._rearrange)
        self.grid = CropGrid(session)
        self.grid.opened.connect(self._open)
        self.grid.selection_changed.connect(self._show_count)
        self.empty = EmptyState(
            "", "", button("Next step", partial(session.trigger, "next_step"), True, "next")
        )
        self._body = QStackedWidget()
        self._body.addWidget(self.grid)
        self._body.addWidget(self.empty)
        self._class_row = row()
        self._confirm = button("", partial(self.decide, AS_SHOWN), primary=True)
        self.handlers = {
            **{f"class_{digit}": partial(self._decide_digit, digit) for digit in DIGITS},
            "other_class": self._decide_by_name,
            "accept": partial(self.decide, AS_SHOWN),
            "reject": partial(self.decide, REJECT),
            "escape": self.grid.clearSelection,
            "next_item": lambda: self.grid.select(self.grid.currentIndex().row() + 1),
            "previous_item": lambda: self.grid.select(self.grid.currentIndex().row() - 1),
            "next_queue": self._choose_next,
            "zoom_in": partial(self._zoom, 1),
            "zoom_out": partial(self._zoom, -1),
            "select_all": self.grid.selectAll,
            "open_crop": lambda: self._open(self.grid.currentIndex().row()),
        }
        reject = button(f"{key_text('reject')}  Not a defect", self.handlers["reject"])
        show = button(f"{key_text('open_crop')}  Show in its image", self.handlers["open_crop"])
        self._answers = holder(row(self._confirm, self._class_row, reject, STRETCH, show))
        tools = [tool_button(name, self.handlers[name]) for name in ("zoom_out", "zoom_in")]
        self.add_tools(button("Select all", self.grid.selectAll), *tools)
        top = row(self.chooser, self.filters)
        top.setStretch(1, 1)
        self.setLayout(column(top, self.banner, self._body, self.job_bar, self._answers, margin=4))
        self.setFocusProxy(self.grid)
        session.contents_changed.connect(self._forget_lists)
        session.settings_changed.connect(self._forget_class)
        session.changed.connect(self._note_change_elsewhere)

    def refresh(self) -> None:
        self.setEnabled(self.session.is_ready)
        if not self.session.is_ready:
            self._show_nothing("Merging the labels…", "The crops follow in a moment.")
            return
        self._list_choices()
        self._list_classes()
        self.filters.offer(self.project.snapshot())
        if self._choice not in self._choices:
            self._choose(self._choices[0])
        elif self.sheet is None:
            self._choose(self._choice)
        elif isinstance(self.sheet, QueueSheet):
            first = min(self.grid.selected_rows(), default=self.grid.currentIndex().row())
            self._show_queue(self.sheet.kind, first)
        else:
            self._show_grid()
        history = self.project.history
        if history.undone and history.log[-1].action == "undo" and history.undone[-1].decisions:
            rows = self._rows_of_act.get(history.undone[-1].decisions[0].id)
            if rows:
                self.grid.select_rows(rows)

    def receive(self, request: ShowCrops | ShowQueue) -> None:
        if isinstance(request, ShowCrops):
            self._sent, self._choice = request.boxes, ("sent", None)
        else:
            self._choice = "queue", request.kind
        self.sheet = None
        self.filters.clear()
        self.refresh()

    def decide(self, answer: str | None) -> None:
        """Give the selected crops a class, REJECT or AS_SHOWN, as one act."""
        sheet, rows = self.sheet, self.grid.selected_rows()
        if sheet is None or self.job_bar.job or not self.session.is_ready:
            return
        accepts = answer is AS_SHOWN and self._choice == ("queue", "sure")
        rows = list(range(len(sheet))) if accepts else rows
        if not rows:
            self.session.hint("Select some crops first.")
            return
        self.banner.clear()
        snapshot = self.project.snapshot()
        work = partial(sheet.decisions, snapshot, rows, answer)
        title = accept_title(len(rows)) if accepts else gallery.act_title(answer, len(rows))
        save = partial(self._save, snapshot, title, rows)
        if len(rows) > _DECIDED_WITHOUT_A_THREAD:
            self.job_bar.run("Deciding", work, save, self.banner.fail)
            return
        try:
            save(work(no_progress))
        except UserError as error:
            self.banner.fail(str(error))

    def _save(self, basis: Snapshot, title: str, rows: list[int], decisions: list[Decision]) -> None:
        if self.project.snapshot() is not basis:
            self.banner.fail("Not done: the labels changed meanwhile. Look, and try again.")
        elif self.session.edit(lambda: self.project.record(title, decisions)):
            self.session.hint(f"{title}. {key_text('undo')} takes it back.")
            self._rows_of_act[decisions[0].id] = rows
            if isinstance(self.sheet, BoxSheet):
                self.grid.select(rows[-1] + 1)

    def _decide_digit(self, digit: int) -> None:
        if digit <= len(self.project.classes):
            self.decide(self.project.classes[digit - 1])

    def _decide_by_name(self) -> None:
        picker = ClassPicker(self.project.classes, self.chooser)
        picker.picked.connect(self.decide)
        picker.show()

    def _open(self, number: int) -> None:
        if self.sheet and 0 <= number < len(self.sheet):
            place = self.sheet.place(number)
            if place.item:
                self.session.send(ShowItem(place.item))
            else:
                self.session.show_image(place.image, place.box, place.box_id)

    def _zoom(self, step: int) -> None:
        self.grid.set_side(_SIDES[min(max(_SIDES.index(self.grid.side) + step, 0), len(_SIDES) - 1)])

    def _list_choices(self) -> None:
        queues = self.project.queues
        titles: dict[_Listing, str] = {("sent", None): self._sent.title} if self._sent else {}
        for kind, title in TITLES.items():
            count, is_hidden = (
                len(queues[kind]),
                kind == "rule" or (kind == "all" and queues.errors_left is None),
            )
            if (count and not is_hidden) or self._choice == ("queue", kind):
                titles["queue", kind] = f"{title} ({count:,})"
        titles |= {("decided", None): "Your decisions", ("class", None): "All final boxes"}
        titles |= {("class", name): f"Class {name}" for name in self.project.classes}
        self._choices = list(titles)
        self.chooser.clear()
        self.chooser.addItems(list(titles.values()))
        if self._choice in titles:
            self.chooser.setCurrentIndex(self._choices.index(self._choice))

    def _list_classes(self) -> None:
        classes = self.project.classes
        if self._answers.property("classes") == repr(classes):
            return
        self._answers.setProperty("classes", repr(classes))
        while (item := self._class_row.takeAt(0)) and (old := item.widget()):
            old.deleteLater()
        for digit, name in enumerate(classes[:_CLASS_BUTTONS], 1):
            answer = button(f"{digit}  {name}", partial(self.decide, name))
            answer.setMaximumWidth(140)
            self._class_row.addWidget(answer)
        if len(classes) > _CLASS_BUTTONS:
            self._class_row.addWidget(button(f"{key_text('other_class')}  Other…", self._decide_by_name))

    def _choose_next(self) -> None:
        if self._choices and self.session.is_ready:
            self._choose(self._choices[(self.chooser.currentIndex() + 1) % len(self._choices)])

    def _choose(self, choice: _Listing) -> None:
        current = self.grid.currentIndex().row() if choice == self._choice else 0
        self._choice = kind, name = choice
        self._rows_of_act.clear()
        self.chooser.setCurrentIndex(self._choices.index(choice))
        self.banner.clear()
        self.job_bar.abandon()
        if kind == "queue":
            self._show_queue(name)
            return
        snapshot, arrangement, sent = self.project.snapshot(), self.filters.arrangement, self._sent
        if kind == "sent" and sent and arrangement == Arrangement():
            self._show_list(current, sent)
            return

        def gather(_progress: Progress) -> BoxList:
            if kind == "sent" and sent:
                return sent.arranged(snapshot, arrangement)
            listed = (
                gallery.expert_decisions(snapshot)
                if kind == "decided"
                else gallery.final_boxes_of(snapshot, name)
            )
            return listed.arranged(snapshot, arrangement)

        self.sheet = None
        self._show_nothing("", "")
        self.job_bar.run("Gathering the boxes", gather, partial(self._show_list, current), self.banner.fail)

    def _rearrange(self) -> None:
        if self._choice:
            self.grid.select(0)
            self._choose(self._choice)

    def _show_queue(self, kind: Listing, current: int = 0) -> None:
        sheet, arrangement = QueueSheet(self.project, kind), self.filters.arrangement
        self._show(sheet if arrangement == Arrangement() else sheet.arranged(arrangement), current)

    def _show_list(self, current: int, boxes: BoxList) -> None:
        self._show(BoxSheet(self.project, boxes), current)

    def _show(self, sheet: Sheet, current: int = 0) -> None:
        self.sheet = sheet
        self.grid.set_crops(sheet, current)
        self._confirm.setText(f"{key_text('accept')}  {sheet.as_shown}")
        self._confirm.setAccessibleName(sheet.as_shown)
        self._show_grid()

    def _show_grid(self) -> None:
        if not self.sheet:
            title = "Nothing left to decide here" if isinstance(self.sheet, QueueSheet) else "No boxes here"
            if self.filters.arrangement != Arrangement():
                title = "No box passes the filters"
            elif self._choice == ("queue", "sure"):
                self._show_nothing(*self._after_the_sure())
                return
            self._show_nothing(
                title, f"Choose another queue or class above, or press {key_text('next_queue')}."
            )
            return
        self._body.setCurrentWidget(self.grid)
        self._answers.setEnabled(True)
        self.grid.viewport().update()
        if not isinstance(QApplication.focusWidget(), QSpinBox):
            self.grid.setFocus()
        self._show_count()

    def _after_the_sure(self) -> tuple[str, str]:
        queues = self.project.queues
        if queues.errors_left is None:
            return (
                "No suggestion is sure yet",
                "The votes alone are never sure. Wait until the images are examined.",
            )
        return "No sure suggestion is left", f"{errors_left_text(queues)} {key_text('next_step')} goes on."

    def _show_nothing(self, title: str, text: str) -> None:
        self.empty.title.setText(title)
        self.empty.text.setText(text)
        self._body.setCurrentWidget(self.empty)
        self._answers.setEnabled(False)
        self.finding.clear()

    def _show_count(self) -> None:
        if self._choice == ("queue", "sure"):
            self.finding.setText(
                "The least sure come first. Correct any that is wrong, and then accept the rest."
            )
            return
        self.finding.setText(
            f"{self.grid.selected_count():,} of {len(self.grid.crops):,} selected. "
            "Drag, or hold Shift or Ctrl, to select more."
        )

    def _forget_lists(self) -> None:
        """Their boxes are numbered by images and labelers that may have changed."""
        self._sent = self.sheet = None
        self.job_bar.abandon()
        self.grid.set_crops(())
        self.grid.forget_pictures()

    def _note_change_elsewhere(self) -> None:
        if not self.isVisible():
            self._forget_class()

    def _forget_class(self) -> None:
        if self._choice and self._choice[0] in ("class", "decided"):
            self.sheet = None
