"""Every page, in the order of the work. None is imported before the window shows, so it starts quickly."""

from importlib import import_module
from typing import Any, NamedTuple

from dsa_review.model.errors import Progress


class PageEntry(NamedTuple):
    """Names a page, and says where its class is and how the user gets there."""

    name: str
    title: str
    source: str
    """The class, as module:name under dsa_review.gui."""
    section: str = ""
    """Its entry in the side bar. A page without one needs no project."""
    icon: str = ""
    key: str = ""

    def page_class(self) -> Any:
        module, _, name = self.source.partition(":")
        return getattr(import_module(f"dsa_review.gui.{module}"), name)


PAGES = (
    PageEntry("start", "", "start:StartPage"),
    PageEntry("new", "New project", "files.new_project:NewProjectPage"),
    PageEntry("overview", "Overview", "overview:OverviewPage", "Overview", "overview", "Ctrl+Home"),
    PageEntry("labelers", "Labelers", "files.labelers:LabelersPage", "Files", "folder", "Ctrl+9"),
    PageEntry("batches", "Batches", "files.batches:BatchesPage", "Files", "layers", "Ctrl+B"),
    PageEntry("problems", "Problems", "files.problems:ProblemsPage", "Files", "problems", "Ctrl+0"),
    PageEntry("rules", "Rules", "rules.page:RulesPage", "Rules", "rules", "Ctrl+3"),
    PageEntry("review", "Review", "review.page:ReviewPage", "Review", "review", "Ctrl+1"),
    PageEntry("gallery", "Gallery", "gallery.page:GalleryPage", "Review", "gallery", "Ctrl+2"),
    PageEntry("history", "History", "history:HistoryPage", "Review", "history", "Ctrl+Shift+H"),
    PageEntry("insights", "Insights", "insights.page:InsightsPage", "Insights", "insights", "Ctrl+4"),
    PageEntry("export", "Export", "files.export:ExportPage", "Export", "export"),
    PageEntry("train", "Train", "detector.train:TrainPage", "Model", "train", "Ctrl+5"),
    PageEntry("evaluate", "Evaluate", "detector.evaluate:EvaluatePage", "Model", "evaluate", "Ctrl+6"),
    PageEntry("study", "Study", "detector.study:StudyPage", "Model", "study", "Ctrl+8"),
    PageEntry("predict", "Inspect", "detector.predict:PredictPage", "Inspect", "predict", "Ctrl+7"),
)
PAGE_BY_NAME = {entry.name: entry for entry in PAGES}
SECTIONS = {
    entry.section: [other for other in PAGES if other.section == entry.section]
    for entry in PAGES
    if entry.section
}


def import_pages(progress: Progress) -> None:
    """Import every page ahead of its first visit, which would otherwise stall the window."""
    for number, entry in enumerate(PAGES):
        progress("", number, len(PAGES))
        entry.page_class()
