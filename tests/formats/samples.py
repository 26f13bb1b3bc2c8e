"""Small label files, images and datasets for the tests of this layer."""

import io
import json
import zipfile

import numpy as np
import openpyxl
from PIL import Image
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.images import ImageInfo


def infos(*paths, size=(200, 100)):
    return [ImageInfo(path, *size) for path in sorted(paths)]


IMAGES = infos("a.png", "b.png", "c.png")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict | list):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_all(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def read_one(path, images=IMAGES, name=None):
    (labeler,) = read_labels(path, images, name)
    return labeler


def rows(labeler):
    """(image, class, x1, y1, x2, y2) for each box, to 0.01 px."""
    boxes = labeler.boxes
    return sorted(
        (labeler.images[image], labeler.class_names[label], *corners)
        for image, label, corners in zip(boxes.image, boxes.label, boxes.xyxy.round(2).tolist(), strict=True)
    )


def said(labeler, *words):
    """The problems whose message has all of `words`."""
    return [problem for problem in labeler.problems if all(word in problem.message for word in words)]


def voc(*boxes, filename="", path="", size=(200, 100)):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2 in boxes
    )
    return (
        f"<annotation>\n<filename>{filename}</filename><path>{path}</path>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>\n"
    )


def coco(images, annotations, categories=None):
    """`images` are names or entries, numbered from 1. `annotations` default to image 1 and class CP."""
    return {
        "images": [
            {"id": number, **({"file_name": image} if isinstance(image, str) else image)}
            for number, image in enumerate(images, 1)
        ],
        "categories": categories or [{"id": 1, "name": "CP"}, {"id": 2, "name": "MH"}],
        "annotations": [{"image_id": 1, "category_id": 1, **annotation} for annotation in annotations],
    }


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            text = json.dumps(content) if isinstance(content, dict | list) else content
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def workbook(sheets):
    book, saved = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    book.save(saved)
    return saved.getvalue()


def roi(name, x1, y1, x2, y2, kind="RECT"):
    region = ImagejRoi(
        roitype=ROI_TYPE[kind], name=name, left=int(x1), top=int(y1), right=int(x2), bottom=int(y2)
    )
    if x1 % 1:
        region.options, region.version = ROI_OPTIONS.SUB_PIXEL_RESOLUTION, 228
        region.xd, region.yd, region.widthd, region.heightd = x1, y1, x2 - x1, y2 - y1
    return region.tobytes()


def brushed(mask):
    """A mask in Label Studio's coding: a header, then a flag, a length and a value for each run of RGBA."""
    values = np.repeat(mask.ravel(), 4) * 255
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for run in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        if len(run) <= 4:
            bits += f"000{len(run) - 1:03b}" + f"{run[0]:08b}" * len(run)
        else:
            bits += "".join(
                f"111{len(part) - 1:016b}{run[0]:08b}" for part in np.array_split(run, len(run) // 2**16 + 1)
            )
    return np.packbits(list(map(int, bits))).tolist()


def noise(seed=0, shape=(48, 64), top=256, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, top, shape).astype(dtype)


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(path, **options)
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def dataset_in(root, paths=(), classes=("CP", "MH"), splits=("train", "val", "test")):
    """The images under `root`, after adding `paths`, with a box on each."""
    for path in paths:
        save(root / path, noise(list(path.encode())))
    images, _ = scan_images(root)
    count = len(images)
    corners = [(image.width / 8, image.height / 4, image.width / 2, image.height) for image in images]
    boxes = Boxes.of(corners, np.arange(count), np.arange(count) % len(classes))
    own_splits = tuple(splits[index % len(splits)] for index in range(count))
    return Dataset("final", classes, root, tuple(images), own_splits, boxes)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
