"""Write a simulated labeler's work as COCO Annotator and LabelImg save it."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from lxml import etree
from lxml.builder import E

from dsa_review.demo.layout import SIZE
from dsa_review.model.labelers import Labeler

Mark = tuple[str, int, int, int, int]

# COCO Annotator numbers things across its whole server, so a dataset's ids do not start at 1.
_FIRST_CATEGORY, _FIRST_IMAGE, _FIRST_ANNOTATION = 11, 2041, 18307
_COLOUR = "#3ab7dd"


def write_coco_annotator(labeler: Labeler, folder: Path) -> Path:
    """Write one file for all images."""
    category_ids = {name: _FIRST_CATEGORY + index for index, name in enumerate(labeler.class_names)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image_id, (path, marks) in enumerate(_records(labeler), _FIRST_IMAGE):
        images.append(
            {
                "id": image_id,
                "dataset_id": 4,
                "category_ids": sorted({category_ids[mark[0]] for mark in marks}),
                "path": f"/datasets/simulated/{path}",
                "width": SIZE,
                "height": SIZE,
                "file_name": path.name,
                "annotated": True,
                "annotating": [],
                "num_annotations": len(marks),
                "metadata": {},
                "deleted": False,
                "milliseconds": 0,
                "events": [],
                "regenerate_thumbnail": False,
            }
        )
        for name, x1, y1, x2, y2 in marks:
            annotations.append(
                {
                    "id": _FIRST_ANNOTATION + len(annotations),
                    "image_id": image_id,
                    "category_id": category_ids[name],
                    "segmentation": [[float(value) for value in (x2, y1, x2, y2, x1, y2, x1, y1)]],
                    "area": (x2 - x1) * (y2 - y1),
                    "bbox": [float(value) for value in (x1, y1, x2 - x1, y2 - y1)],
                    "iscrowd": False,
                    "isbbox": True,
                    "color": _COLOUR,
                    "metadata": {},
                }
            )
    categories = [
        {"id": id, "name": name, "supercategory": "", "color": _COLOUR, "metadata": {}, "keypoint_colors": []}
        for name, id in category_ids.items()
    ]
    file = folder / f"{labeler.name}.json"
    _write(file, json.dumps({"images": images, "categories": categories, "annotations": annotations}))
    return file


def write_labelimg_voc(labeler: Labeler, folder: Path) -> Path:
    """Write an XML file per image, in a tree that mirrors the images'."""
    root = folder / labeler.name
    for path, marks in _records(labeler):
        annotation = E.annotation(
            E.folder(path.parent.name),
            E.filename(path.name),
            E.path("\\".join(("D:", "simulated", *path.parts))),
            E.source(E.database("Unknown")),
            E.size(E.width(str(SIZE)), E.height(str(SIZE)), E.depth("1")),
            E.segmented("0"),
        )
        for name, *corners in marks:
            edges = map(E, ("xmin", "ymin", "xmax", "ymax"), map(str, corners), strict=True)
            annotation.append(
                E.object(
                    E.name(name), E.pose("Unspecified"), E.truncated("0"), E.difficult("0"), E.bndbox(*edges)
                )
            )
        etree.indent(annotation, "\t")
        _write(root / path.with_suffix(".xml"), etree.tostring(annotation, encoding="unicode") + "\n")
    return root


def write_labelimg_yolo(labeler: Labeler, folder: Path) -> Path:
    """Write a text file per image in a mirrored tree, and `classes.txt` in each of its folders."""
    root = folder / labeler.name
    root.mkdir(parents=True, exist_ok=True)
    for path, marks in _records(labeler):
        lines = (
            f"{labeler.class_names.index(name)} {(x1 + x2) / 2 / SIZE:.6f} {(y1 + y2) / 2 / SIZE:.6f} "
            f"{(x2 - x1) / SIZE:.6f} {(y2 - y1) / SIZE:.6f}\n"
            for name, x1, y1, x2, y2 in marks
        )
        _write(root / path.with_suffix(".txt"), "".join(lines))
    for partition in {PurePosixPath(path).parent for path in labeler.images}:
        _write(root / partition / "classes.txt", "".join(f"{name}\n" for name in labeler.class_names))
    return root


def _records(labeler: Labeler) -> Iterator[tuple[PurePosixPath, list[Mark]]]:
    for index, path in enumerate(labeler.images):
        boxes = labeler.boxes[labeler.boxes.rows_of_image(index)]
        rows = zip(boxes.label, boxes.xyxy.astype(int).tolist(), strict=True)
        yield PurePosixPath(path), [(labeler.class_names[label], *corners) for label, corners in rows]


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
