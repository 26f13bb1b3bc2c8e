"""Simulated wafers as the microscope might show them on another day, each with its truth."""

import cv2
import numpy as np

from dsa_review.demo.layout import CLASSES, plan_wafer
from dsa_review.demo.render import render_image
from dsa_review.model.dataset import Dataset

SEED = 7


def _with_particle(pixels):
    deep = pixels.astype(np.uint16) * 12 + 300
    deep[500:512, 500:512] = 60000
    return deep


def _turned(pixels):
    return np.ascontiguousarray(np.rot90(pixels))


CHANGES = {
    "as trained": ({}, None),
    **{f"magnification {zoom} times": ({"zoom": zoom}, None) for zoom in (0.5, 0.6, 1.6, 2)},
    "0.4 of the contrast": ({}, lambda pixels: (0.4 * pixels + 30).astype(np.uint8)),
    "16 bits, with a bright particle": ({}, _with_particle),
    "turned by 90°": ({}, _turned),
    "out of focus": ({}, lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2)),
    "a rough wafer": ({"rough": True}, None),
}


def changed_wafer(work, change, images):
    """Write the wafer under `work`, unless it is there, and return its images with their truth."""
    (options, alter), folder = CHANGES[change], work / f"wafer-{images}-{list(CHANGES).index(change)}"
    # Frames of a full-size wafer: the simulator packs a small one with ambiguous defects.
    layout = plan_wafer(339, SEED, **options)
    chosen = np.linspace(0, 338, images).astype(int)
    for index in chosen.tolist():
        if not (file := folder / layout.images[index].path).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            pixels = render_image(layout, index)
            file.write_bytes(cv2.imencode(".png", alter(pixels) if alter else pixels)[1].tobytes())
    truth = layout.truth
    if alter is _turned:
        (x1, y1, x2, y2), side = truth.xyxy.T, layout.images[0].width
        truth = truth.with_columns(xyxy=np.c_[y1, side - x2, y2, side - x1])
    wafer = Dataset(change, CLASSES, folder, layout.images, ("test",) * 339, truth)
    return wafer.select(np.isin(np.arange(339), chosen).tolist())
