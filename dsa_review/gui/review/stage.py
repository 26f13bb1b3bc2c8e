"""The middle of the page: the tools, and the image once or once per labeler."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QWidget

from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.canvas.view import Canvas
from dsa_review.gui.canvas.viewport import Viewport
from dsa_review.gui.keys import key_text
from dsa_review.gui.menus import tool_button
from dsa_review.gui.review.contrast import ContrastButton
from dsa_review.gui.review.edit_canvas import EditCanvas
from dsa_review.gui.review.hole_panel import HolePanel
from dsa_review.gui.review.image_layers import VIEWS
from dsa_review.gui.review.scale_panel import ScalePanel
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Banner, Label, column, row
from dsa_review.model.boxes import Corners

_TITLES = {"side_by_side": "Side by side", "draw": "Draw", "merge_settings": "Merge settings"}
_ROOM_FOR_TITLES, _ROOM_FOR_CHARTS, _AROUND_PICTURES = 640, 520, 120


class Stage(QWidget):
    """Holds the canvas, the panes beside it, and the tools around them."""

    asked_for = Signal(str)
    """The id of an action."""
    view_chosen = Signal(str)
    clicked = Signal(QPointF, Qt.KeyboardModifier)
    menu_wanted = Signal(QPointF, QPoint)
    """Where in the image, and where on the screen."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._images = images = session.images
        self.scale, self.holes = ScalePanel(session), HolePanel(session)
        self.viewport = Viewport(self)
        self.canvas = self._connected(EditCanvas(images, self.viewport))
        self.canvas.loaded.connect(self._image_loaded)
        self.panes: list[Canvas] = []
        self._arrangement = 0, 0
        self._grid = QGridLayout()
        self._grid.setSpacing(8)
        self.banner = Banner()
        self.contrast = ContrastButton()
        self.contrast.changed.connect(self._apply_contrast)
        self.views = {name: self._view_button(name) for name in VIEWS}
        self.tools = tools = {
            name: tool_button(name, partial(self.asked_for.emit, name), _TITLES.get(name, ""))
            for name in (
                *("side_by_side", "bare", "zoom_out", "zoom_in", "fit", "undo", "redo"),
                *("draw", "merge_settings", "previous_image", "next_image", "lattice", "denoise", "ruler"),
            )
        }
        for name in ("side_by_side", "bare", "draw", "merge_settings", "lattice", "denoise", "ruler"):
            tools[name].setCheckable(True)
        self.title = Label(role="muted")
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        above = row(
            *self.views.values(),
            tools["side_by_side"],
            STRETCH,
            *(tools[name] for name in ("undo", "redo", "draw", "merge_settings")),
            margin=1,
            gap=1,
        )
        below = row(
            *(tools["previous_image"], tools["next_image"], self.title),
            *(tools["ruler"], tools["lattice"], tools["denoise"], tools["bare"], self.contrast),
            *(tools[name] for name in ("zoom_out", "zoom_in", "fit")),
            margin=1,
            gap=1,
        )
        below.setStretch(2, 1)
        layout = column(above, self.banner, self._grid, self.scale, self.holes, below, gap=0)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.setMinimumWidth(400)
        self._arrange()

    @property
    def canvases(self) -> list[Canvas]:
        return [*self.panes, self.canvas]

    def show_image(self, file: Path, size: tuple[int, int], title: str) -> None:
        if file != self.canvas.path:
            self.banner.clear()
            self.canvas.ruler = None
            self.viewport.image_size = size
            self.viewport.fit()
        self.title.setText(title)
        self.canvas.show_image(file, size)

    def show_layers(self, merged: Sequence[Layer], panes: Sequence[tuple[str, Sequence[Layer]]]) -> None:
        """`panes` are captions with their layers, for the side-by-side view."""
        while len(self.panes) < len(panes):
            self.panes.append(self._connected(Canvas(self._images, self.viewport)))
            self.panes[-1].setFocusProxy(self.canvas)
        while len(self.panes) > len(panes):
            self._grid.removeWidget(gone := self.panes.pop())
            gone.hide()
            gone.deleteLater()
        self._arrange()
        self.canvas.set_layers(merged)
        for pane, (caption, layers) in zip(self.panes, panes, strict=True):
            pane.caption, pane.is_bare = caption, self.canvas.is_bare
            pane.setAccessibleName(caption)
            pane.set_layers(layers)
        self._apply_contrast()

    def set_bare(self, is_bare: bool) -> None:
        self.tools["bare"].setChecked(is_bare)
        for canvas in self.canvases:
            canvas.is_bare = is_bare
            canvas.update()

    def bring_into_view(self, box: Corners) -> None:
        """Leaves the view alone if the box can be seen in it."""
        rect = self.canvas.to_canvas(box)
        if not self.canvas.rect().contains(rect.toRect()) or max(rect.width(), rect.height()) < 20:
            self.viewport.frame(box)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        for chart in (self.holes.openness, self.holes.diameter):
            chart.setVisible(self.height() > _ROOM_FOR_CHARTS)
        styles = Qt.ToolButtonStyle
        for name in _TITLES:
            is_roomy = self.width() > _ROOM_FOR_TITLES
            self.tools[name].setToolButtonStyle(
                styles.ToolButtonTextBesideIcon if is_roomy else styles.ToolButtonIconOnly
            )
        self._arrange()

    def _connected[AnyCanvas: Canvas](self, canvas: AnyCanvas) -> AnyCanvas:
        canvas.clicked.connect(self.clicked)
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(
            lambda at: self.menu_wanted.emit(canvas.to_image(QPointF(at)), canvas.mapToGlobal(at))
        )
        return canvas

    def _view_button(self, name: str) -> QToolButton:
        result = QToolButton()
        result.setText(name)
        result.setCheckable(True)
        result.setAccessibleName(f"Show {name.lower()}")
        result.setToolTip(f"Show {name.lower()} ({key_text('next_view')})")
        result.clicked.connect(lambda: self.view_chosen.emit(name))
        return result

    def _arrange(self) -> None:
        count = len(self.canvases)
        columns = max(
            range(1, count + 1),
            key=lambda across: min(
                self.width() / across, (self.height() - _AROUND_PICTURES) / math.ceil(count / across)
            ),
        )
        if (count, columns) != self._arrangement:
            self._arrangement = count, columns
            for place, canvas in enumerate(self.canvases):
                self._grid.addWidget(canvas, *divmod(place, columns))

    def _image_loaded(self, problem: str) -> None:
        if problem:
            text = f"{problem} Its boxes and your decisions are kept."
            self.banner.say(text, True, ("Locate the images…", partial(self.asked_for.emit, "locate")))
        elif (picture := self.canvas.picture) and picture.pixels.shape[1::-1] != self.viewport.image_size:
            self.banner.fail(
                "This image has changed size since it was imported, so the boxes may not fit it."
            )
        else:
            self.banner.clear()
        self._apply_contrast()

    def _apply_contrast(self) -> None:
        """The panes share the main canvas's picture, so that it is read and reduced once."""
        levels = self.contrast.levels(self.canvas.picture)
        for canvas in self.canvases:
            canvas.path, canvas.picture, canvas.levels = self.canvas.path, self.canvas.picture, levels
            canvas.blur = self.canvas.blur
            canvas.update()
