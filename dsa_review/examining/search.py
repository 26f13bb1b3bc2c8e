"""A dense pass for places that look like the agreed boxes, on images without a lattice."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from dsa_review.examining.crops import CropSource, Plane
from dsa_review.examining.places import widened, without_repeats
from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.geometry import iou, pairs_between

_BOX, _WINDOW = 7, 13
"""Images are shrunk until the class's usual box is this wide, and compared in windows of this width."""


class View:
    """Holds a picture at the scale of one class, in units of its own contrast."""

    def __init__(self, picture: CropSource, size: Floats) -> None:
        small = np.atleast_3d(picture.shrunk(float(np.sqrt(size.prod())) / _BOX))
        self.scale = picture.size / small.shape[1::-1]
        detail = (small - np.atleast_3d(cv2.GaussianBlur(small, (0, 0), _BOX))) / picture.contrast
        self.planes: Plane = np.arcsinh(detail / 4)

    def windows(self, centres: Floats) -> Plane:
        """Cut [centre, row, column, channel] windows, with three channels also for a grey image."""
        windows = np.zeros((len(centres), _WINDOW, _WINDOW, 3), np.float32)
        for window, (x, y) in zip(windows, (centres / self.scale - 0.5).tolist(), strict=True):
            found = cv2.getRectSubPix(self.planes, (_WINDOW, _WINDOW), (x, y))
            window[..., : self.planes.shape[2]] = np.atleast_3d(found)
        return windows


@dataclass(frozen=True, eq=False)
class Template:
    """Holds the linear filter that best tells one class from the rest of the images."""

    size: Floats
    """Width and height of the class's usual box, in pixels."""
    kernel: Plane

    @classmethod
    def fit(cls, size: Floats, examples: Plane, background: Plane) -> Template:
        """Find Fisher's discriminant between two sets of `View.windows`."""
        others = background.reshape(-1, _WINDOW * _WINDOW * 3)
        mean = examples.sum(axis=0) / max(len(examples), 1)
        mean = (mean + mean[::-1] + mean[:, ::-1] + mean[::-1, ::-1]) / 4
        scatter = np.cov(others.T)
        scatter += np.eye(len(scatter)) * (0.3 * np.trace(scatter) / len(scatter) + 1e-6)
        kernel = np.linalg.solve(scatter, mean.ravel() - others.mean(axis=0))
        kernel /= (others @ kernel).std() + 1e-9
        return cls(size, kernel.reshape(mean.shape).astype(np.float32))

    def peaks(self, view: View, sign: int) -> tuple[Floats, Floats]:
        """Put a box on each peak of the filter's response, and give its height in standard deviations."""
        channels = range(view.planes.shape[2])
        response = sign * np.sum(
            [cv2.filter2D(view.planes[..., c], -1, self.kernel[..., c]) for c in channels], 0
        )
        y, x = np.nonzero((response == cv2.dilate(response, np.ones((5, 5), np.uint8))) & (response > 1))
        padded = np.pad(response, 1, "edge")
        height = response[y, x]
        before = np.stack([padded[y + 1, x], padded[y, x + 1]], axis=1)
        after = np.stack([padded[y + 1, x + 2], padded[y + 2, x + 1]], axis=1)
        vertex = (after - before) / (2 * (2 * height[:, None] - before - after) + 1e-6)
        centre = (np.stack([x, y], axis=1) + 0.5 + vertex) * view.scale
        return np.hstack([centre - self.size / 2, centre + self.size / 2]), height.astype(np.float64)


def search(picture: CropSource, templates: Mapping[int, Template], boxes: Floats, agreed: Ints) -> Boxes:
    """Find the peaks of each class's template, as boxes scored by their height, the strongest first.

    `boxes` are the image's own, with their `agreed` class. They settle whether the picture is inverted.
    """
    if not templates:
        return Boxes.of()
    views = [(label, template, View(picture, template.size)) for label, template in templates.items()]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    fits = np.concatenate(
        [np.tensordot(view.windows(centres[agreed == label]), one.kernel, 3) for label, one, view in views]
    )
    picture.inverted = bool((fits < 0).sum() > 2 + 3 * (fits > 0).sum())
    peaks = [template.peaks(view, -1 if picture.inverted else 1) for _, template, view in views]
    xyxy, height = (np.concatenate(column) for column in zip(*peaks, strict=True))
    strongest = Boxes.of(xyxy, score=height)[np.argsort(-height, kind="stable")[: 60 + 4 * len(boxes)]]
    return without_repeats(strongest)[: 20 + 2 * len(boxes)]


def describe_peaks(peaks: Boxes, xyxy: Floats) -> Floats:
    """Give two columns: each box's overlap with the peak that it fits best, and that peak's height."""
    own, other = widened(xyxy), widened(peaks.xyxy)
    box, peak = pairs_between(own, np.zeros(len(own), np.int64), other, peaks.image)
    overlap = iou(own[box], other[peak])
    order = np.argsort(overlap)[np.count_nonzero(overlap < 0.15) :]
    features = np.zeros((len(xyxy), 2))
    features[box[order]] = np.column_stack([overlap, peaks.score[peak]])[order]
    return features
