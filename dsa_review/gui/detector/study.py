"""The Study page: the paper's experiments, the audit and label once, a tab each."""

from collections.abc import Callable
from functools import partial

from dsa_review.gui.detector.audit import AuditTab
from dsa_review.gui.detector.comparison import ComparisonTab
from dsa_review.gui.detector.label_once import LabelOnceTab
from dsa_review.gui.page import Page
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import column
from dsa_review.gui.widgets.fields import tab_widget


class StudyPage(Page):
    """Holds the study, the audit and label once, a tab each."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.comparison, self.audit = ComparisonTab(session), AuditTab(session)
        self.label_once = LabelOnceTab(session)
        self._parts = (self.comparison, self.audit, self.label_once)
        self.tabs = tab_widget("Kind of study")
        for part, title in zip(self._parts, ("Compare the datasets", "Audit", "Label once"), strict=True):
            self.tabs.addTab(part, title)
        self.tabs.currentChanged.connect(self._show_tab)
        self.setLayout(column(self.tabs, margin=1))
        self.finding.setText("Experiments on the labels. The main job needs none of them.")
        self.setFocusProxy(self.tabs)
        self.handlers = self.comparison.browser.handlers | {
            "study": partial(self._on_tab, 0, self.comparison.start),
            "save_result": partial(self._on_tab, 0, self.comparison.save),
            "audit": partial(self._on_tab, 1, self.audit.start),
            "label_once": partial(self._on_tab, 2, self.label_once.start),
            "cancel_job": lambda: self._parts[self.tabs.currentIndex()].runner.bar.cancel(),
            "escape": self.comparison.show_map,
        }

    def refresh(self) -> None:
        self._parts[self.tabs.currentIndex()].refresh()

    def may_close(self) -> bool:
        return all(part.runner.may_close() for part in self._parts)

    def _show_tab(self, tab: int) -> None:
        if not self.tabs.tabBar().hasFocus():
            self._parts[tab].start_button.setFocus()  # Not the first field, which would swallow the keys.
        self.refresh()

    def _on_tab(self, tab: int, act: Callable[[], object]) -> None:
        self.tabs.setCurrentIndex(tab)
        act()
