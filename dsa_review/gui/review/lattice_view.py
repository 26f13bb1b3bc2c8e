"""What the Review page shows of an image's lattice and scale, and the ruler."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.jobs import Latest
from dsa_review.gui.review.stage import Stage
from dsa_review.gui.review.state import ReviewState
from dsa_review.lattice.measurement import CLOSED_BELOW, FAILED_BELOW, Measurement
from dsa_review.model.boxes import Corners
from dsa_review.model.errors import Progress
from dsa_review.model.geometry import grown
from dsa_review.project.snapshot import Snapshot

_KEPT = 16
_STEPS = (CLOSED_BELOW, 0.5, FAILED_BELOW)
"""The openness at which each of the theme's colours gives way to the next."""
_BLUR_PER_PITCH, _BLUR_WITHOUT_LATTICE = 1 / 20, 1.5


class LatticeView(QObject):
    """Fetches the measurement of the image in view in the background, and runs the ruler's controls."""

    arrived = Signal()
    """The image in view has been measured."""

    def __init__(self, state: ReviewState, stage: Stage) -> None:
        super().__init__(state)
        self._state, self._stage = state, stage
        self._known: dict[int, Measurement] = {}
        self._is_denoised = False
        self._loader = Latest(self)
        self._loader.succeeded.connect(self._take)
        for signal in (state.session.contents_changed, state.session.settings_changed):
            signal.connect(self._forget)
        stage.canvas.ruler_moved.connect(self._show_ruler)
        stage.canvas.ruler_laid.connect(stage.scale.ask_for_length)
        stage.scale.applied.connect(self.switch_ruler)

    def fetch(self, images: Sequence[int]) -> None:
        """Have the measurements of the image in view and of these ready."""
        if wanted := [
            image for image in dict.fromkeys([self._state.cursor.image, *images]) if image not in self._known
        ]:
            self._loader.run(partial(_measure, self._state.project.snapshot(), wanted))

    def show_image(self) -> None:
        state, stage = self._state, self._stage
        state.lattice = found = self._known.get(state.cursor.image)
        blur = found.pitch * _BLUR_PER_PITCH if found and found.pitch else _BLUR_WITHOUT_LATTICE
        stage.canvas.blur = blur * self._is_denoised
        stage.tools["denoise"].setChecked(self._is_denoised)
        stage.tools["ruler"].setChecked(state.has_ruler)
        stage.scale.setVisible(state.has_ruler)
        stage.canvas.set_ruler(state.has_ruler)
        if state.has_ruler:
            stage.scale.show_image(state.cursor.image, found)
            self._show_ruler()

    def layers(self, with_sites: bool) -> list[Layer]:
        state = self._state
        if (found := state.lattice) is None:
            return []
        info = state.project.images[state.cursor.image]
        top, bottom = found.field_rows
        if state.has_ruler:
            top, bottom = self._stage.scale.data_bar[0], info.height - self._stage.scale.data_bar[1]
        bars = np.array([(0, 0, info.width, top), (0, bottom, info.width, info.height)], float)
        bars = bars[bars[:, 3] > bars[:, 1]]
        bar = Layer(bars, theme.MUTED, (4, 4), 1, ["Data bar: left out"] * len(bars))
        return [bar, *_site_layers(found)] if with_sites else [bar]

    def switch_denoising(self) -> None:
        self._is_denoised = not self._is_denoised
        self._state.show()

    def switch_ruler(self) -> None:
        self._state.has_ruler, self._state.is_drawing = not self._state.has_ruler, False
        self._stage.scale.forget()
        self._stage.canvas.setFocus()
        self._state.show()

    def _show_ruler(self) -> None:
        line: Corners = self._stage.canvas.ruler or (0, 0, 0, 0)
        self._stage.scale.show_ruler(math.dist(line[:2], line[2:]))

    def _take(self, measured: dict[int, Measurement]) -> None:
        self._known = dict([*self._known.items()][-_KEPT:]) | measured
        if self._state.cursor.image in measured:
            self.arrived.emit()

    def _forget(self) -> None:
        self._loader.cancel()
        self._known = {}


def _measure(snapshot: Snapshot, images: Sequence[int], progress: Progress) -> dict[int, Measurement]:
    measured: dict[int, Measurement] = {}
    for image in images:
        progress("Measuring", len(measured), len(images))
        measured[image] = snapshot.measurements.of(image)
    return measured


@lru_cache(1)
def _site_layers(found: Measurement) -> list[Layer]:
    """Ring each site outside its hole, the more boldly the less open it is."""
    rings = grown(np.tile(found.xy, 2), 0.46 * (found.pitch or 0))
    step = np.digitize(np.nan_to_num(found.openness, nan=1), _STEPS)
    layers = []
    for number, colour in enumerate(theme.OPENNESS):
        rows, has_failed = step == number, number < len(_STEPS)
        tags = (
            [f"{100 * one:.0f} %" for one in found.openness[rows].tolist()] if has_failed and number else ()
        )
        layers.append(Layer(rings[rows], colour, width=2 if has_failed else 1, tags=tags, rings=True))
    return layers
