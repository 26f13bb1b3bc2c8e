"""Layers of boxes, and how they are painted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPainterPath, QPen, QPixmap, QTransform

from dsa_review.gui import theme
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.geometry import area, grown, intersection

_HALO = QColor(0, 0, 0, 170)
_FAINT = 0.7
_FINE_BOXES = 300
"""With more in view, strokes are one device pixel wide, which Qt paints many times faster."""
_TAGS_TRIED = 150
_TAG_HEIGHT = 16
_SMALL_BOX = 60


@dataclass(frozen=True, eq=False)
class Layer:
    """Holds boxes that are painted with one stroke. `xyxy` is (n, 4), in the image's pixels."""

    xyxy: Floats
    colour: str
    dashes: Sequence[float] = ()
    width: float = 2
    """In the screen's pixels, at any zoom. With 0, only the tags show."""
    tags: Sequence[str] = ()
    """For each box, or none. Earlier layers get their tags placed first."""
    margin: float = 0
    """How far outside the box the stroke runs, in the screen's pixels."""
    crossed: bool = False
    """Struck through, for boxes that are out of the labels."""
    flagged: Flags | None = None
    """The boxes that a model made. Each gets a diamond on its corner."""
    prominent: bool = False
    """Keeps its full stroke where the other layers are too dense for theirs."""
    faint: bool = False
    halo: bool = True
    """A dark edge, which keeps the stroke in sight on any grey."""
    rings: bool = False
    """Each is painted as the ellipse in its box."""

    @cached_property
    def ellipses(self) -> QPainterPath:
        path = QPainterPath()
        for rect in self.rects:
            path.addEllipse(rect)
        return path

    @cached_property
    def rects(self) -> list[QRectF]:
        return _rects(self.xyxy)


def paint_layers(painter: QPainter, layers: Sequence[Layer], transform: QTransform, canvas: QSize) -> None:
    scale, shift = transform.m11(), np.array([transform.dx(), transform.dy()] * 2)
    shown = []
    for layer in layers:
        if len(layer.xyxy):
            edges = grown(layer.xyxy * scale + shift, layer.margin)
            inside = (edges[:, 2:] >= 0).all(1) & (edges[:, :2] <= (canvas.width(), canvas.height())).all(1)
            if len(rows := np.flatnonzero(inside)):
                shown.append((layer, rows, edges[rows]))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    _paint_rings(painter, [one for one in shown if one[0].rings], transform)
    fine = [one for one in shown if one[0].width and not one[0].rings]
    if sum(len(rows) for _, rows, _ in fine) > _FINE_BOXES:
        # An outline around other boxes would run on top of them here.
        dense = [one for one in fine if one[0].prominent or not one[0].margin]
        fine = [one for one in fine if one[0].prominent and len(one[1]) <= _FINE_BOXES / 2]
        _paint_dense(painter, [one for one in dense if not any(one is other for other in fine)], transform)
    _paint_fine(painter, fine, canvas)
    _paint_tags(painter, shown, canvas)


def pen(colour: str | QColor, width: float, dashes: Sequence[float] = ()) -> QPen:
    result = QPen(QColor(colour), width, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.MiterJoin)
    if dashes:
        result.setDashPattern(list(dashes))
    return result


def _rects(xyxy: Floats) -> list[QRectF]:
    return list(map(QRectF, *xyxy[:, :2].T.tolist(), *(xyxy[:, 2:] - xyxy[:, :2]).T.tolist(), strict=True))


def _paint_rings(painter: QPainter, shown: list[tuple[Layer, Ints, Floats]], transform: QTransform) -> None:
    for layer, rows, edges in shown:
        painter.save()
        if len(rows) > _FINE_BOXES:
            painter.setTransform(transform)
            painter.setPen(pen(layer.colour, 0))
            painter.drawPath(layer.ellipses)
        else:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen(layer.colour, layer.width))
            for rect in _rects(edges):
                painter.drawEllipse(rect)
        painter.restore()


def _paint_fine(painter: QPainter, shown: list[tuple[Layer, Ints, Floats]], canvas: QSize) -> None:
    # Dashes far off the canvas would cost time for nothing.
    reach = max(canvas.width(), canvas.height()) + 50
    rects = [_rects(edges.clip(-50, reach).round()) for _, _, edges in shown]
    for (layer, _, _), own in zip(shown, rects, strict=True):
        if layer.halo:
            painter.setPen(pen(_HALO, layer.width + 2))
            painter.drawRects(own)
    for (layer, _, _), own in zip(shown, rects, strict=True):
        painter.setOpacity(_FAINT if layer.faint else 1)
        painter.setPen(pen(layer.colour, layer.width, layer.dashes))
        painter.drawRects(own)
        if layer.crossed:
            painter.setPen(pen(layer.colour, 1))
            for rect in own:
                # Only the ends of the stroke, to leave the middle in sight.
                across = (rect.topRight() - rect.bottomLeft()) / 4
                painter.drawLine(rect.bottomLeft(), rect.bottomLeft() + across)
                painter.drawLine(rect.topRight(), rect.topRight() - across)
    painter.setOpacity(1)
    for layer, rows, edges in shown:
        if layer.flagged is not None:
            for x, y in edges[layer.flagged[rows], 2:].tolist():
                painter.setPen(pen("black", 1))
                painter.setBrush(QColor(theme.MODEL))
                painter.drawPolygon(
                    [QPointF(x + dx, y + dy) for dx, dy in ((-5, 0), (0, -5), (5, 0), (0, 5))]
                )
    painter.setBrush(Qt.BrushStyle.NoBrush)


def _paint_dense(painter: QPainter, shown: list[tuple[Layer, Ints, Floats]], transform: QTransform) -> None:
    painter.save()
    for is_halo in (True, False):
        painter.setTransform(transform * QTransform.fromTranslate(is_halo, is_halo))
        for layer, rows, _ in shown:
            own = layer.rects
            painter.setPen(
                pen("black", 0) if is_halo else pen(layer.colour, 0, [2 * d for d in layer.dashes])
            )
            painter.drawRects(own if 2 * len(rows) > len(own) else [own[row] for row in rows.tolist()])
    painter.restore()


def _paint_tags(painter: QPainter, shown: list[tuple[Layer, Ints, Floats]], canvas: QSize) -> None:
    """Each goes on the first side where it covers no other tag and no small box, or else is left out."""
    tagged = [one for one in shown if len(one[0].tags)]
    if sum(len(rows) for _, rows, _ in tagged) > _TAGS_TRIED:
        tagged = [one for one in tagged if one[0].prominent and len(one[1]) <= _TAGS_TRIED / 3]
    if not tagged:
        return
    ratio = painter.device().devicePixelRatioF()
    tags = [_tag(layer.tags[row], layer.colour, ratio) for layer, rows, _ in tagged for row in rows.tolist()]
    insists = [layer.prominent for layer, rows, _ in tagged for _ in rows]
    boxes = np.concatenate([edges for _, _, edges in tagged])
    x1, y1, x2, y2 = boxes.T
    width = np.array([tag.width() / ratio for tag in tags])
    start, top = np.clip(x1 - 1, 0, canvas.width() - width), np.maximum(y1, 0)
    x = np.column_stack([start, start, x2 + 3, x1 - width - 3]).round()
    y = np.column_stack([y1 - _TAG_HEIGHT - 2, y2 + 2, top, top]).round()
    places = np.stack([x, y, x + width[:, None], y + _TAG_HEIGHT], axis=-1)
    fits = (places[..., :2] >= 0).all(-1) & (places[..., 2:] <= (canvas.width(), canvas.height())).all(-1)
    small = boxes[area(boxes) < _SMALL_BOX**2]
    is_clear = ~(intersection(places[:, :, None], small) > 0.15 * area(small)).any(-1)
    placed: list[QRectF] = []
    for number, sides in enumerate((fits & (is_clear | np.array(insists)[:, None])).tolist()):
        for side in np.flatnonzero(sides):
            place = QRectF(x[number, side], y[number, side], width[number], _TAG_HEIGHT)
            if not any(map(place.intersects, placed)):
                placed.append(place)
                painter.drawPixmap(place.topLeft(), tags[number])
                break


@lru_cache(maxsize=1024)
def _tag(text: str, colour: str, ratio: float) -> QPixmap:
    font = QFont()
    font.setPixelSize(12)
    metrics = QFontMetrics(font)
    text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, 240)
    pixmap = QPixmap(QSize(metrics.horizontalAdvance(text) + 6, _TAG_HEIGHT) * ratio)
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(QColor(0, 0, 0, 200))
    with QPainter(pixmap) as painter:
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(QPointF(3, 12), text)
    return pixmap
