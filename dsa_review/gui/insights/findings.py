"""The labelers' habits in sentences, each beside examples."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from dsa_review.editing.overlay import tagged
from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.canvas.view import Canvas
from dsa_review.gui.insights.tabs import Tab
from dsa_review.gui.review.image_layers import class_layers
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, EmptyState, Label, button, column, holder, panel, row, scrolling
from dsa_review.reports.habits import Contrast, Habit
from dsa_review.reports.insights import Insights, Selection

_MOST_SHOWN, _EXAMPLES, _SIDE = 12, 2, 132
_NOTHING = (
    "A habit is a way in which one labeler often differs from the final labels. "
    "More come to light as you accept rules and answer the queues."
)


class FindingsTab(Tab):
    """Shows a card for each of the weightiest habits."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.cards: list[QWidget] = []
        self._area = scrolling(QWidget())
        self.setLayout(column(self._area))

    def draw(self, insights: Insights) -> None:
        self.cards = [self._card(insights, habit) for habit in insights.findings[:_MOST_SHOWN]]
        cards = column(*self.cards, STRETCH)
        cards.setContentsMargins(0, 3 * theme.GRID, 0, 0)
        place = self._area.verticalScrollBar().value()
        self._area.setWidget(holder(cards) if self.cards else EmptyState("No habit stands out", _NOTHING))
        self._area.verticalScrollBar().setValue(place)

    def _card(self, insights: Insights, habit: Habit) -> QWidget:
        show = button(
            "Show them all", partial(self.opened.emit, Selection(habit.finding, habit.boxes)), icon="gallery"
        )
        words = column(
            Label(habit.finding, "title", wrap=True),
            Label(habit.evidence, "muted", wrap=True),
            STRETCH,
            row(show, STRETCH),
            gap=1,
        )
        pairs = [row(*self._pair(insights, habit, one), gap=1) for one in insights.examples(habit, _EXAMPLES)]
        inside = row(words, *pairs, margin=3, gap=4)
        inside.setStretch(0, 1)
        return panel(inside)

    def _pair(self, insights: Insights, habit: Habit, contrast: Contrast) -> list[Canvas]:
        session, names, who = (
            self._session,
            insights.evidence.names,
            insights.evidence.labelers[habit.labeler],
        )
        style, info = session.labeler_style(who), insights.snapshot.images[contrast.image]
        drawn = Layer(
            contrast.drawn.xyxy,
            theme.labeler_colour(style),
            theme.dashes(style),
            1,
            tagged(contrast.drawn, names).tags * (len(contrast.drawn) < 5),
        )
        canvases = []
        for caption, layers in (
            (who, [drawn]),
            ("Final", class_layers(session, tagged(contrast.final, names), names)),
        ):
            canvases.append(canvas := Canvas(session.images))
            canvas.caption = caption
            canvas.setFixedSize(_SIDE, _SIDE)
            canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            canvas.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            canvas.show_image(insights.snapshot.image_file(contrast.image), (info.width, info.height))
            canvas.viewport.show(contrast.region)
            canvas.set_layers(layers)
        return canvases
