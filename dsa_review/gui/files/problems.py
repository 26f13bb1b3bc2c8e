"""The Problems page: every repair and rejection, by file, leading to the image."""

from collections import defaultdict

from PySide6.QtGui import QShowEvent

from dsa_review.gui.files.problem_list import ProblemList
from dsa_review.gui.jobs import JobBar
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowProblems
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Banner, Label, button, column
from dsa_review.importing.problems import all_problems, images_are_gone, labeler_problems
from dsa_review.model.errors import Problem, Progress
from dsa_review.model.wording import counted

_ABOUT = (
    "What was repaired, rejected or doubted while reading the files. Your files are never changed: "
    "mend one in its own tool, then re-import it on the Labelers page."
)


class ProblemsPage(Page):
    """Lists what went wrong in the imported files."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list, self.banner, self.job_bar = ProblemList(), Banner(), JobBar()
        self._only: str | None = None
        self.show_button = button("Show the image", self._show_image, primary=True)
        self.list.footer.addWidget(self.show_button)
        self.add_tools(self.job_bar, button("Check again", self.refresh))
        self.setLayout(column(Label(_ABOUT, "muted", wrap=True), self.banner, self.list, margin=4))
        self.setFocusProxy(self.list)
        self.list.table.entered_cell.connect(self._show_image)
        self.list.table.current_changed.connect(
            lambda: self.show_button.setEnabled(self._image() is not None)
        )
        self.show_button.setEnabled(False)
        self.handlers["find_image"] = self.list.search.setFocus

    def showEvent(self, event: QShowEvent) -> None:
        """Images come and go without the project's knowing, so each visit looks anew."""
        super().showEvent(event)
        if not self.job_bar.job and not event.spontaneous():
            self.refresh()

    def refresh(self) -> None:
        snapshot = self.project.snapshot()

        def work(progress: Progress) -> tuple[dict[str, list[Problem]], bool]:
            owner = {
                problem: one.name for one in snapshot.contents.labelers for problem in labeler_problems(one)
            }
            by_labeler = defaultdict(list)
            for problem in all_problems(snapshot, progress):
                by_labeler[owner.get(problem, "")].append(problem)
            return by_labeler, images_are_gone(snapshot)

        self.job_bar.run("Checking the files", work, lambda result: self._show(*result), self.banner.fail)

    def receive(self, request: ShowProblems) -> None:
        self._only = request.labeler
        self.list.show_only(request.labeler)

    def _show(self, by_labeler: dict[str, list[Problem]], gone: bool) -> None:
        self.list.show_problems(by_labeler)
        found = sum(map(len, by_labeler.values()))
        self.finding.setText(
            f"{counted(found, 'problem')} came up in the files." if found else "Every file was read cleanly."
        )
        if self._only is not None:
            self.list.show_only(self._only)
            self._only = None
        step = "Locate the images…", self._locate
        self.banner.say(f"The images are no longer in {self.project.image_root}." if gone else "", True, step)

    def _locate(self) -> None:
        self.session.open_page("labelers")
        self.session.trigger("locate")

    def _image(self) -> int | None:
        found = self.list.table.current
        return self.project.index_of.get(found[1].image or "") if found else None

    def _show_image(self) -> None:
        if (image := self._image()) is not None:
            self.session.show_image(image)
