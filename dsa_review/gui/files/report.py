"""The actions that save the report, and the feedback for the labelers."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog

from dsa_review.gui.page import Page
from dsa_review.gui.widgets.fields import ask_folder
from dsa_review.model.errors import Progress


def save_report(page: Page) -> None:
    snapshot, session = page.project.snapshot(), page.session
    suggested = str(snapshot.folder / "report.html")
    file, _ = QFileDialog.getSaveFileName(page, "Save the report", suggested, "Web page (*.html)")
    if not file:
        return
    out = Path(file if file.lower().endswith((".html", ".htm")) else f"{file}.html")
    if str(out) != str(Path(file)) and out.exists():  # The dialog asked about another name.
        session.say(f"{out} already exists. Choose it by its full name to replace it.", error=True)
        return

    def work(progress: Progress) -> None:
        from dsa_review.reports.labelers_report import write_report

        write_report(snapshot, out, progress)

    said = f"Saved the report as {out}. It holds no images."
    session.run(
        "Writing the report", work, lambda _: session.say(said, step=("Open it", lambda: reveal(out)))
    )


def save_feedback(page: Page) -> None:
    snapshot, session = page.project.snapshot(), page.session
    if not (chosen := ask_folder(page, "Where shall the folder of feedback go?", snapshot.folder)):
        return
    out = chosen[0] if chosen[0].name == "feedback" else chosen[0] / "feedback"

    def work(progress: Progress) -> None:
        from dsa_review.reports.feedback import write_feedback

        write_feedback(snapshot, out, progress)

    said = f"Wrote a page for each labeler and the guide into {out}. They hold crops of the images."
    session.run(
        "Writing the feedback",
        work,
        lambda _: session.say(said, step=("Open the folder", lambda: reveal(out))),
    )


def reveal(path: Path) -> None:
    """In the system's browser or file manager."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))
