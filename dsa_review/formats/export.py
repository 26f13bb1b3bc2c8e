"""A dataset as a YOLO, COCO or Pascal VOC folder, with copies of its images."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from dsa_review.formats import label_writers, limits, pixels
from dsa_review.formats.files import digest, read_file, suffix_of
from dsa_review.formats.flat_names import flat_stems
from dsa_review.formats.folder_writer import Content, Output, read_index, write_folder
from dsa_review.formats.label_writers import coco_document, yolo_label_files
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import SPLITS, ImageInfo

__all__ = ["FORMATS", "coco_document", "write_dataset", "write_folder", "yolo_label_files"]

FORMATS = ("yolo", "coco", "voc")
_SHORTEST_YOLO_SIDE = 10  # Ultralytics drops a smaller image.


def write_dataset(
    dataset: Dataset,
    out: Path,
    format: str,
    extras: Mapping[str, bytes] = {},
    progress: Progress = no_progress,
    label_sources: Collection[Path] = (),
) -> None:
    """Write the whole folder or nothing.

    `extras` are further files for its top. An `out` that would change one of `label_sources` is refused.
    """
    if format not in FORMATS:
        raise UserError(f"There is no export format {format!r}. Choose one of {', '.join(FORMATS)}.")
    _check_present(dataset)
    stems: dict[str, str] = {}
    if format == "coco":
        files = _coco_files(dataset)
    else:
        stems = flat_stems([image.path for image in dataset.images], read_index(out).stems)
        files = _yolo_files(dataset, stems) if format == "yolo" else _voc_files(dataset, stems)
    output = Output("dataset", images=dataset.image_root, label_sources=label_sources)
    write_folder(out, {**files, **extras}, progress, output, stems)


def _check_present(dataset: Dataset) -> None:
    """Refuse a missing image at once, and not after copying all the others."""
    root = dataset.image_root
    if missing := [image.path for image in dataset.images if not image.file_in(root).exists()]:
        more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise UserError(
            f"Cannot find the image {missing[0]}{more} in {dataset.image_root}. "
            "Put it back, update the project if it was renamed, "
            "locate the folder if it moved, or leave it out (--skip-missing)."
        )


def _yolo_files(dataset: Dataset, stems: Mapping[str, str]) -> dict[str, Content]:
    files: dict[str, Content] = {f"{kind}/{split}/": b"" for kind in ("images", "labels") for split in SPLITS}
    label_files = []
    for image, split, text in zip(
        dataset.images, dataset.splits, label_writers.yolo_texts(dataset), strict=True
    ):
        zoom = -(-_SHORTEST_YOLO_SIDE // min(image.width, image.height))
        suffix = suffix_of(image.path) if image.plain and zoom == 1 else ".png"
        place = f"{split}/{stems[image.path]}"
        files[f"images/{place}{suffix}"] = partial(_image_bytes, dataset.image_root, image, suffix, zoom)
        label_files.append(f"labels/{place}.txt")
        files[label_files[-1]] = text
    if np.isfinite(dataset.boxes.score).any():
        files[label_writers.MODEL_MADE_LIST] = label_writers.model_made_list(dataset, label_files)
    files["data.yaml"] = label_writers.data_yaml(dataset)
    return files


def _coco_files(dataset: Dataset) -> dict[str, Content]:
    files: dict[str, Content] = {
        f"images/{image.path}": partial(_image_bytes, dataset.image_root, image, suffix_of(image.path))
        for image in dataset.images
    }
    files["annotations.json"] = partial(coco_document, dataset)
    return files


def _voc_files(dataset: Dataset, stems: Mapping[str, str]) -> dict[str, Content]:
    files: dict[str, Content] = {}
    lists: dict[str, list[str]] = {split: [] for split in SPLITS}
    for image, split, rows in zip(
        dataset.images, dataset.splits, label_writers.rows_by_image(dataset), strict=True
    ):
        stem, suffix = stems[image.path], suffix_of(image.path) if image.plain else ".png"
        files[f"JPEGImages/{stem}{suffix}"] = partial(_image_bytes, dataset.image_root, image, suffix)
        files[f"Annotations/{stem}.xml"] = partial(
            label_writers.voc_document, image, stem + suffix, dataset.classes, dataset.boxes[rows]
        )
        lists[split].append(f"{stem}\n")
    return files | {f"ImageSets/Main/{split}.txt": "".join(lines).encode() for split, lines in lists.items()}


def labelimg_files(dataset: Dataset) -> dict[str, Content]:
    """Lay the images out in their subfolders, each with its boxes in a Pascal VOC file beside it."""
    files: dict[str, Content] = {"classes.txt": "".join(f"{name}\n" for name in dataset.classes).encode()}
    for image, rows in zip(dataset.images, label_writers.rows_by_image(dataset), strict=True):
        path = PurePosixPath(image.path)
        name = path if image.plain else path.with_suffix(".png")
        files[name.as_posix()] = partial(_image_bytes, dataset.image_root, image, suffix_of(name.name))
        if len(boxes := dataset.boxes[rows]):
            document = label_writers.voc_document(image, name.name, dataset.classes, boxes)
            files[path.with_suffix(".xml").as_posix()] = document
    return files


def _image_bytes(root: Path, image: ImageInfo, suffix: str, zoom: int = 1) -> bytes:
    """Return the file itself, or the viewer's pixels where a trainer would read the file differently."""
    try:
        data = read_file(image.file_in(root), limits.IMAGE_FILE_BYTES)
        if image.digest and digest(data) != image.digest:
            raise UserError("The file has changed since it was added to the project.")
        if image.plain and zoom == 1:
            if not image.fingerprint:  # It has never been decoded, so it may be damaged.
                pixels.decode(data)
            return data
        return pixels.encode(pixels.decode(data).repeat(zoom, axis=0).repeat(zoom, axis=1), suffix)
    except UserError as error:
        raise UserError(
            f"Cannot export the image {image.path}. {error} "
            "Put it back, update the project, or leave it out (--skip-missing)."
        ) from error
