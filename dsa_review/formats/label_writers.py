"""A dataset's boxes as the text of each export format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise

import msgspec
import numpy as np

from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key

MODEL_MADE_LIST = "model-made.csv"
_DECIMALS = 4
_ROWS_AT_ONCE = 10_000  # Few enough that other threads get their turn.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def rows_by_image(dataset: Dataset) -> list[slice]:
    starts = np.searchsorted(dataset.boxes.image, np.arange(len(dataset.images) + 1))
    return [slice(*ends) for ends in pairwise(starts.tolist())]


def coco_document(dataset: Dataset) -> bytes:
    """Every image under its path in the image folder, with its split. Ids count from 1."""
    images = [
        {"id": number, "file_name": image.path, "width": image.width, "height": image.height, "split": split}
        for number, (image, split) in enumerate(zip(dataset.images, dataset.splits, strict=True), 1)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(dataset.classes, 1)]
    head = {"info": {"description": dataset.name}, "licenses": [], "categories": categories, "images": images}
    parts = (
        msgspec.json.encode(_coco_annotations(dataset.boxes[start : start + _ROWS_AT_ONCE], start + 1))[1:-1]
        for start in range(0, len(dataset.boxes), _ROWS_AT_ONCE)
    )
    return b'%b,"annotations":[%b]}\n' % (msgspec.json.encode(head)[:-1], b",".join(parts))


class _CocoAnnotation(msgspec.Struct, omit_defaults=True, gc=False):
    id: int
    image_id: int
    category_id: int
    bbox: list[float]
    area: float
    iscrowd: int
    segmentation: tuple[()]
    """CVAT's importer requires the key, and takes an annotation with an outline for a polygon."""
    score: float | None = None
    model_made: bool = False


def _coco_annotations(boxes: Boxes, first_id: int) -> list[_CocoAnnotation]:
    corners = boxes.xyxy.round(_DECIMALS)
    sizes = (corners[:, 2:] - corners[:, :2]).round(_DECIMALS)
    model_made = np.isfinite(boxes.score)
    return list(
        map(
            _CocoAnnotation,
            range(first_id, first_id + len(boxes)),
            (boxes.image + 1).tolist(),
            (boxes.label + 1).tolist(),
            np.hstack([corners[:, :2], sizes]).tolist(),
            sizes.prod(axis=1).round(_DECIMALS).tolist(),
            [0] * len(boxes),
            [()] * len(boxes),
            np.where(model_made, boxes.score.round(6).astype(object), np.array(None)).tolist(),
            model_made.tolist(),
            strict=True,
        )
    )


def yolo_texts(dataset: Dataset, scores: bool = False) -> Iterator[bytes]:
    """The label file of each image. Eight decimals keep 0.01 px at any size of image."""
    boxes = dataset.boxes
    sizes = np.array([(image.width, image.height) for image in dataset.images]).reshape(-1, 2)
    corners = (boxes.xyxy / np.tile(sizes[boxes.image], 2)).clip(0, 1)
    columns = [boxes.label, (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]
    line = b"%d %.8f %.8f %.8f %.8f\n"
    if scores:
        columns.append(np.nan_to_num(boxes.score, nan=1))
        line = line.replace(b"\n", b" %.6f\n")
    table = np.column_stack(columns)
    for rows in rows_by_image(dataset):
        yield line * (rows.stop - rows.start) % tuple(table[rows].ravel().tolist())


def yolo_label_files(dataset: Dataset, scores: bool = False) -> dict[str, bytes]:
    """Label files in a tree that mirrors the images, with a `classes.txt` per folder for LabelImg."""
    stems = [image.path.rpartition(".")[0] for image in dataset.images]
    folders = {"", *(image.path[: image.path.rfind("/") + 1] for image in dataset.images)}
    uses = Counter(name_key(stem) for stem in (*stems, *(f"{folder}classes" for folder in folders)))
    names = "".join(" ".join(name.splitlines()) + "\n" for name in dataset.classes).encode()
    files = {f"{folder}classes.txt": names for folder in sorted(folders)}
    for image, stem, text in zip(dataset.images, stems, yolo_texts(dataset, scores), strict=True):
        files[f"{stem if uses[name_key(stem)] == 1 else image.path}.txt"] = text
    return files


def model_made_list(dataset: Dataset, label_files: Sequence[str]) -> bytes:
    """Which lines of the YOLO label files a model drew, since a trainer accepts no sixth column."""
    boxes, rows_of = dataset.boxes, rows_by_image(dataset)
    rows = np.flatnonzero(np.isfinite(boxes.score))
    made = zip(rows.tolist(), boxes.image[rows].tolist(), boxes.score[rows].round(6).tolist(), strict=True)
    lines = ((label_files[image], row - rows_of[image].start + 1, score) for row, image, score in made)
    return csv_bytes(("label_file", "line", "score"), lines)


def data_yaml(dataset: Dataset) -> bytes:
    """Without `path:`, Ultralytics looks beside this file, so the folder can be moved."""
    import yaml

    lines = ["train: images/train", "val: images/val"]
    if "test" in dataset.splits:
        lines.append("test: images/test")
    lines += [f"nc: {len(dataset.classes)}", "names:" if dataset.classes else "names: {}"]
    for number, name in enumerate(dataset.classes):
        quoted = yaml.safe_dump(name, default_style='"', allow_unicode=name.isprintable(), width=1 << 30)
        lines.append(f"  {number}: {quoted.rstrip()}")
    return "\n".join([*lines, ""]).encode()


def voc_document(image: ImageInfo, file_name: str, classes: Sequence[str], boxes: Boxes) -> bytes:
    """Edges are 0-based, as LabelImg reads them, and keep their decimals."""
    parts = [
        f"<annotation>\n\t<folder>JPEGImages</folder>\n\t<filename>{_xml_text(file_name)}</filename>\n"
        f"\t<path>{_xml_text(image.path)}</path>\n\t<size>\n\t\t<width>{image.width}</width>\n"
        f"\t\t<height>{image.height}</height>\n\t\t<depth>3</depth>\n\t</size>\n\t<segmented>0</segmented>\n"
    ]
    for label, score, (x1, y1, x2, y2) in zip(
        boxes.label.tolist(), boxes.score.tolist(), boxes.xyxy.round(_DECIMALS).tolist(), strict=True
    ):
        made = f"\t\t<model_made>1</model_made>\n\t\t<score>{score:.6f}</score>\n" if score == score else ""
        parts.append(
            f"\t<object>\n\t\t<name>{_xml_text(classes[label])}</name>\n\t\t<pose>Unspecified</pose>\n"
            f"\t\t<truncated>0</truncated>\n\t\t<difficult>0</difficult>\n{made}\t\t<bndbox>\n"
            f"\t\t\t<xmin>{x1:.12g}</xmin>\n\t\t\t<ymin>{y1:.12g}</ymin>\n"
            f"\t\t\t<xmax>{x2:.12g}</xmax>\n\t\t\t<ymax>{y2:.12g}</ymax>\n\t\t</bndbox>\n\t</object>\n"
        )
    return "".join([*parts, "</annotation>\n"]).encode()


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", escape(text, quote=False)).replace("\r", "&#13;")
