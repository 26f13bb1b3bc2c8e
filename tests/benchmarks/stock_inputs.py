"""What a practised user gives stock Ultralytics, which learns slowly from whole frames at full size."""

import cv2
import numpy as np
import yaml

from dsa_review.formats.pixels import read_pixels
from dsa_review.model.geometry import area

WAYS = "tiles", "patches", "shrunk frames"
_TILE, _FRAME_SIDES = 256, {"shrunk frames": 320, "whole frames": 992}


def write_stock_input(dataset, way, folder, on_gpu):
    """Write a YOLO folder. Returns the scale of its pixels, and the training options.

    `tiles` cover each frame. `patches` lie around each label, and a fifth of them anywhere.
    """
    random, sides = np.random.default_rng(0), dataset.boxes.xyxy[:, 2:] - dataset.boxes.xyxy[:, :2]
    side = 192 if way == "patches" and np.median(sides) < 48 else _TILE
    for index, (image, split) in enumerate(zip(dataset.images, dataset.splits, strict=True)):
        if split == "test":
            continue
        pixels, size = read_pixels(image.file_in(dataset.image_root)), np.array([image.width, image.height])
        boxes = dataset.boxes[dataset.boxes.rows_of_image(index)]
        if way == "tiles":
            across, down = (np.linspace(0, length - side, -(-length // side)) for length in size)
            corners = np.array([(x, y) for x in across for y in down])
        elif way == "patches":
            around = boxes.xyxy[:, :2] - random.random((len(boxes), 2)) * (
                side - sides[dataset.boxes.rows_of_image(index)]
            )
            corners = np.vstack([around, random.random((round(len(boxes) / 4), 2)) * (size - side)])
        else:
            corners = np.zeros((1, 2))
        extent = size if way in _FRAME_SIDES else np.array([side, side])
        for number, (x, y) in enumerate(np.clip(corners, 0, size - extent).astype(int)):
            xyxy = np.clip(boxes.xyxy - (x, y, x, y), 0, np.tile(extent, 2))
            visible = area(xyxy) > 0.35 * area(boxes.xyxy)
            shares = xyxy / np.tile(extent, 2)
            rows = np.c_[boxes.label, (shares[:, :2] + shares[:, 2:]) / 2, shares[:, 2:] - shares[:, :2]]
            picture, labels = (folder / kind / split / f"{index}-{number}" for kind in ("images", "labels"))
            for file in (picture, labels):
                file.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(f"{picture}.png", pixels[y : y + extent[1], x : x + extent[0]])
            np.savetxt(f"{labels}.txt", rows[visible], "%g")
    data = {"train": "images/train", "val": "images/val", "names": list(dataset.classes)}
    (folder / "data.yaml").write_text(yaml.safe_dump(data), encoding="utf-8")
    side, batch = _FRAME_SIDES.get(way, side), 32 if way == "whole frames" else 64 if on_gpu else 16
    options = {"imgsz": side, "batch": batch, "cache": "ram"}
    if way in ("patches", "shrunk frames"):
        # An update after every batch, and no mosaic, let a short training get further.
        options |= {"nbs": batch, "mosaic": 0.0}
    return side / max(size) if way in _FRAME_SIDES else 1, options
