"""The switches of the canvas's layers, which are also its legend."""

from functools import cache

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QKeyEvent, QPainter, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import pen
from dsa_review.gui.keys import TAKES_SPACE
from dsa_review.gui.review.image_layers import (
    BESIDE_ANY_VIEW,
    LAYER_COLOURS,
    LAYER_TITLES,
    PREDICTED,
    VIEWS,
    ImageLayers,
)
from dsa_review.gui.session import Predictions
from dsa_review.gui.widgets import Label, column, slider, tooltip

_KEY = Qt.ItemDataRole.UserRole


@cache
def _swatch(colours: tuple[str, ...], dashes: tuple[float, ...] = ()) -> QIcon:
    pixmap = QPixmap(56, 24)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        for place, colour in enumerate(colours):
            painter.setPen(pen(colour, 4, dashes))
            painter.drawLine(56 * place // len(colours), 12, 56 * (place + 1) // len(colours), 12)
    return QIcon(pixmap)


class _SwitchList(QListWidget):
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and self.currentItem():
            self.itemClicked.emit(self.currentItem())
        else:
            super().keyPressEvent(event)


class LayerPanel(QWidget):
    """Switches the canvas's layers on and off."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.on = VIEWS["Labelers"] | {"predictions"}
        self.hidden_labelers: set[str] = set()
        self._listed: list[str] = []
        self.list = _SwitchList()
        self.list.setAccessibleName("Layers")
        self.list.setProperty(TAKES_SPACE, True)
        self.list.setIconSize(QSize(28, 12))
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        # The whole row is the switch, so Qt's own handling of the small box is left off.
        self.list.itemClicked.connect(self._switch)
        self.confidence = slider("Least confidence of the predictions shown", 1, 100)
        self.confidence.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.confidence.valueChanged.connect(self.changed)
        self._confidence_text = Label(role="muted", wrap=True)
        self.setLayout(
            column(Label("Layers", "heading"), self.list, self._confidence_text, self.confidence, gap=1)
        )

    @property
    def view(self) -> str | None:
        return next((name for name, layers in VIEWS.items() if layers == self.on - BESIDE_ANY_VIEW), None)

    def set_view(self, name: str) -> None:
        self.on = VIEWS[name] | (self.on & BESIDE_ANY_VIEW)
        self.changed.emit()

    def next_view(self) -> None:
        names = list(VIEWS)
        self.set_view(names[(names.index(self.view) + 1) % len(names)] if self.view else names[0])

    def switch(self, layer: str) -> None:
        self.on = self.on ^ {layer}
        self.changed.emit()

    def switch_labeler(self, place: int) -> None:
        if place >= len(self._listed):
            return
        if "labelers" in self.on:
            self.hidden_labelers ^= {self._listed[place]}
        else:  # None shows, so show this one alone.
            self.on, self.hidden_labelers = self.on | {"labelers"}, set(self._listed) - {self._listed[place]}
        self.changed.emit()

    def chosen_labelers(self, scene: ImageLayers) -> list[int]:
        return [one for one in scene.listed if scene.evidence.labelers[one] not in self.hidden_labelers]

    def show_scene(self, scene: ImageLayers, predictions: Predictions | None) -> None:
        self._listed = [scene.evidence.labelers[labeler] for labeler in scene.listed]
        rows: list[tuple[str | int, str, QIcon, bool]] = []
        for place, (labeler, name) in enumerate(zip(scene.listed, self._listed, strict=True)):
            shows = "labelers" in self.on and name not in self.hidden_labelers
            style = scene.style_of[name]
            icon = _swatch((theme.labeler_colour(style),), theme.dashes(style))
            rows.append((place, scene.caption(labeler), icon, shows))
        for layer, title in reversed(LAYER_TITLES.items()):
            if predictions or layer != "predictions":
                colours = LAYER_COLOURS.get(layer, scene.class_colours[:4])
                rows.insert(
                    0,
                    (layer, title, _swatch(colours, PREDICTED * (layer == "predictions")), layer in self.on),
                )
        while self.list.count() > len(rows):
            self.list.takeItem(len(rows))
        for number, (key, text, icon, shows) in enumerate(rows):
            if number == self.list.count():
                self.list.addItem("")
                self.list.item(number).setFlags(Qt.ItemFlag.ItemIsEnabled)
            item = self.list.item(number)
            item.setData(_KEY, key)
            if item.icon().cacheKey() != icon.cacheKey():
                item.setIcon(icon)
            item.setText(text)
            item.setToolTip(tooltip(text))
            item.setCheckState(Qt.CheckState.Checked if shows else Qt.CheckState.Unchecked)
        self.confidence.setVisible(predictions is not None)
        self._confidence_text.setVisible(predictions is not None)
        if predictions:
            self._confidence_text.setText(
                f"{predictions.title}: confidence {self.confidence.value() / 100:.2f} or more"
            )

    def _switch(self, item: QListWidgetItem) -> None:
        key = item.data(_KEY)
        if isinstance(key, int):
            self.switch_labeler(key)
        else:
            self.switch(key)
