"""Simulated wafers as the microscope might show them on another day, each with its truth."""

from dataclasses import replace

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
    layout = plan_wafer(images, SEED, **options)
    for index, image in enumerate(layout.images):
        if not (file := folder / image.path).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            pixels = render_image(layout, index)
            file.write_bytes(cv2.imencode(".png", alter(pixels) if alter else pixels)[1].tobytes())
    wafer = Dataset(change, CLASSES, folder, layout.images, ("test",) * images, layout.truth)
    if alter is _turned:
        (x1, y1, x2, y2), side = layout.truth.xyxy.T, layout.images[0].width
        return replace(wafer, boxes=layout.truth.with_columns(xyxy=np.c_[y1, side - x2, y2, side - x1]))
    return wafer
