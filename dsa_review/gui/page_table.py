"""Every page. Each is imported when first opened, so that the window starts quickly."""

from typing import NamedTuple


class PageEntry(NamedTuple):
    name: str
    title: str
    source: str
    """The class, as module:name under dsa_review.gui."""
    icon: str = ""
    """Pages with an icon are in the side bar and the Go menu, in this order."""
    needs_project: bool = True


PAGES = (
    PageEntry("start", "Start", "start:StartPage", needs_project=False),
    PageEntry("new", "New project", "files.new_project:NewProjectPage", needs_project=False),
    PageEntry("review", "Review", "review.page:ReviewPage", "review"),
    PageEntry("gallery", "Gallery", "gallery.page:GalleryPage", "gallery"),
    PageEntry("rules", "Rules", "rules.page:RulesPage", "rules"),
    PageEntry("insights", "Insights", "insights.page:InsightsPage", "insights"),
    PageEntry("export", "Export", "files.export:ExportPage", "export"),
    PageEntry("train", "Train", "detector.train:TrainPage", "train"),
    PageEntry("evaluate", "Evaluate", "detector.evaluate:EvaluatePage", "evaluate"),
    PageEntry("predict", "Predict", "detector.predict:PredictPage", "predict"),
    PageEntry("study", "Study", "detector.study:StudyPage", "study"),
    PageEntry("labelers", "Labelers", "files.labelers:LabelersPage", "labelers"),
    PageEntry("problems", "Problems", "files.problems:ProblemsPage", "problems"),
)
