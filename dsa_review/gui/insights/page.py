"""The Insights page."""

from functools import partial

from dsa_review.editing.gallery import BoxList
from dsa_review.gui.files.report import save_feedback, save_report
from dsa_review.gui.insights.findings import FindingsTab
from dsa_review.gui.insights.partitions import PartitionPicker
from dsa_review.gui.insights.tabs import PlotTab, Tab, TablesTab
from dsa_review.gui.jobs import JobBar
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowCrops
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Banner, button, column
from dsa_review.gui.widgets.fields import tab_widget
from dsa_review.reports.insights import Insights, Selection


class InsightsPage(Page):
    """Tells how the labelers differ, first in sentences and then in figures."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.insights: Insights | None = None
        self.banner, self.job_bar, self.partitions = Banner(), JobBar(), PartitionPicker()
        self.counts, self.sizes = PlotTab(session, sizes=False), PlotTab(session, sizes=True)
        self.findings, self.tables = FindingsTab(session), TablesTab()
        self.tabs = tab_widget("Figures")
        for title, tab in (
            ("Findings", self.findings),
            ("Label counts", self.counts),
            ("Box sizes", self.sizes),
            ("Tables", self.tables),
        ):
            self.tabs.addTab(tab, title)
            tab.opened.connect(self._open)
        self.handlers["save_report"] = partial(save_report, self)
        report = button("Save the report…", self.handlers["save_report"], icon="insights")
        self.handlers["save_feedback"] = partial(save_feedback, self)
        feedback = button("Write to the labelers…", self.handlers["save_feedback"], True, "labelers")
        self.add_tools(self.job_bar, report, feedback)
        self.tabs.setCornerWidget(self.partitions)
        self.setLayout(column(self.banner, self.tabs, margin=4, gap=3))
        self.setFocusProxy(self.tabs)
        self.tabs.currentChanged.connect(self._draw)
        self.partitions.changed.connect(self.refresh)

    def refresh(self) -> None:
        self.banner.clear()
        self.partitions.offer(self.project.evidence.partitions)
        work = partial(
            Insights, self.project.snapshot(), frozenset(self.partitions.hidden), batch=self.project.batch
        )
        job = self.job_bar.run("Comparing the labelers", work, self._show, self.banner.fail)
        again = "Compare again", self.refresh
        job.cancelled.connect(
            lambda: self.banner.say("Cancelled: these figures are not up to date.", step=again)
        )

    def _show(self, insights: Insights) -> None:
        self.insights = insights
        self.finding.setText(insights.summary)
        if not insights.images.any():
            self.banner.say("No partition is ticked. Tick one to see its figures.")
        self._draw()

    def _draw(self) -> None:
        if self.insights and isinstance(tab := self.tabs.currentWidget(), Tab):
            tab.show_insights(self.insights)

    def _open(self, selection: Selection | None) -> None:
        # Old figures number the images as the project did then.
        if self.insights is None or self.insights.snapshot.contents is not self.project.contents:
            self.session.hint("These figures are not up to date yet.")
        elif selection is None or not len(selection.boxes):
            self.session.hint("There are no boxes behind that.")
        else:
            boxes = BoxList(selection.title, selection.boxes, self.insights.evidence.names)
            self.session.send(ShowCrops(boxes))
