"""Folders of images and label files for timing."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dsa_review.demo.labelers import simulate_labelers
from dsa_review.demo.layout import CLASSES, plan_wafer
from dsa_review.demo.wafer import write_images, write_labels
from dsa_review.model.images import ImageInfo
from tests.support.label_sets import crowd_images, read_rows

SIDE = 1000


@dataclass
class Inputs:
    images: Path
    labels: dict
    options: tuple = ("--rules", "paper")

    def new_arguments(self):
        named = (f"{name}={path}" if name else path for name, path in self.labels.items())
        return [
            "--images",
            self.images,
            *(word for one in named for word in ("--labels", one)),
            *self.options,
        ]


def write_flat_images(folder, images):
    """Grey PNG files of 2 kB that differ in their first row: rendering 33,900 would take 27 GB."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rng, bodies = np.random.default_rng(0), {}
    for image in images:
        if (size := (image.width, image.height)) not in bodies:
            rows = (b"\0" + b"\x80" * image.width) * (image.height - 1)
            bodies[size] = rows, zlib.compress(rows, wbits=-15)
        rows, packed = bodies[size]
        first = b"\0" + rng.bytes(image.width)
        stored = b"\x78\x01\0" + struct.pack("<HH", len(first), len(first) ^ 0xFFFF) + first
        stream = stored + packed + struct.pack(">I", zlib.adler32(rows, zlib.adler32(first)))
        (file := folder / image.path).parent.mkdir(parents=True, exist_ok=True)
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, 8, 0, 0, 0, 0))
        file.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", stream) + chunk(b"IEND", b""))


def wafer(folder, images, seed, rendered):
    layout = plan_wafer(images, seed)
    if rendered:
        write_images(layout, folder / "images")
    else:
        write_flat_images(folder / "images", layout.images)
    return Inputs(folder / "images", write_labels(simulate_labelers(layout), folder / "labels"))


def dense(folder, seed, images=200, across=42):
    """A million boxes in one CSV file: three labelers mark nearly every hole of 200 images."""
    rng, infos = np.random.default_rng(seed), [ImageInfo(f"{n:03}.png", SIDE, SIDE) for n in range(images)]
    write_flat_images(folder / "images", infos)
    centres = (np.indices((across, across)).reshape(2, -1).T + 0.75) * SIDE / (across + 0.5)
    with (folder / "boxes.csv").open("w") as file:
        file.write("image,labeler,class,x1,y1,x2,y2\n")
        for info in infos:
            truth = rng.choice(3, len(centres), p=(0.05, 0.45, 0.5))
            for name in "ABC":
                boxes = np.hstack([centres - 9, centres + 9]) + rng.normal(0, 1.2, (len(centres), 4))
                label = np.where(rng.random(len(truth)) < 0.03, rng.integers(0, 3, len(truth)), truth)
                drawn = rng.random(len(truth)) > 0.05
                file.writelines(
                    f"{info.path},{name},{CLASSES[own]},{x1:.1f},{y1:.1f},{x2:.1f},{y2:.1f}\n"
                    for own, (x1, y1, x2, y2) in zip(
                        label[drawn].tolist(), boxes[drawn].tolist(), strict=True
                    )
                )
    return Inputs(folder / "images", {"": folder / "boxes.csv"})


def crowd(folder, data):
    write_flat_images(folder / "images", crowd_images(read_rows(data / "boxes.csv")))
    return Inputs(folder / "images", {"": data / "boxes.csv"}, ())


def blood_cells(_folder, data):
    return Inputs(data / "images", {"": data / "labels"}, ())
