"""Saving an inspection as a folder: the report, the spreadsheets, and the boxes as COCO and YOLO."""

from base64 import b64encode
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import numpy as np

from dsa_review import __version__
from dsa_review.formats.folder_writer import Output, check_folder, write_folder
from dsa_review.formats.label_writers import coco_document, yolo_label_files
from dsa_review.formats.pixels import Pixels, read_pixels
from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.inspection.figures import ALL, LotFigures
from dsa_review.inspection.listing import is_intact
from dsa_review.model.boxes import Floats
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.names import name_key
from dsa_review.model.wording import boxes_on_images
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports import defectivity
from dsa_review.reports.defectivity import DefectFilter
from dsa_review.reports.pages import ReportTable, render

REPORT = "report.html"
_FILES = (REPORT, "summary.csv", "defects.csv", "predictions.json", "manifest.json", "labels/classes.txt")
_EXAMPLES, _CROP_SIDE, _LISTED_PROBLEMS = 6, 256, 200
_LENGTHS = [f"{name}_{unit}" for unit in ("nm", "px") for name in ("cd", "lcdu", "pitch")]
_SUMMARY_HEADER = (
    *("group", "class", "images", "defects", "sites", "failed_sites", "failed_per_million", "low", "high"),
    *(f"{name}{end}" for name in ("per_image", "per_um2") for end in ("", "_low", "_high")),
    *("area_um2", *_LENGTHS, "reviewed", "capture_rate", "false_alarms_per_image", "not_judged"),
)


def save_lot(
    lot: LotFigures,
    out: Path,
    crops: bool = True,
    progress: Progress = no_progress,
    snapshot: Snapshot | None = None,
) -> str:
    """Write the whole folder or nothing, and say what was written. Without `crops` it holds no pixels."""
    inspection, found = lot.inspection, lot.defects.found
    settings = defectivity.settings(inspection.record)
    progress("Writing the report", 0, 1)
    files = {f"labels/{name}": content for name, content in yolo_label_files(found).items()}
    described = replace(found, name=", ".join(f"{key}: {value}" for key, value in settings.items()))
    manifest = {
        "app": "DSA Review",
        "version": __version__,
        "inspection": inspection.name,
        **settings,
        "confidence": inspection.record.confidence,
        "weights": inspection.record.model.weights,
        "notes": defectivity.cautions(lot),
    }
    files |= {
        REPORT: _page(lot, crops),
        "summary.csv": _summary(lot, settings),
        "defects.csv": _by_image(lot, settings),
        "predictions.json": coco_document(described),
        "manifest.json": msgspec.json.format(msgspec.json.encode(manifest)),
    }
    write_folder(
        out, files, progress, _output(found.image_root, {one.digest for one in inspection.images}, snapshot)
    )
    what = boxes_on_images(len(found.boxes), len(found.images))
    return f"Wrote {out}: {what}, at confidence {inspection.record.confidence:g} or more."


def check_destination(out: Path, images: Path, snapshot: Snapshot | None = None) -> None:
    """Refuse now what `save_lot` would refuse after a long prediction. Nothing is written."""
    check_folder(out, _FILES, _output(images, (), snapshot))


def _output(images: Path, lot: Collection[str], snapshot: Snapshot | None) -> Output:
    return Output("predictions", lot, images, snapshot.contents.label_sources if snapshot else ())


def _summary(lot: LotFigures, settings: dict[str, str]) -> bytes:
    names = [f"{name} (class)" if name_key(name) == "all" else name for name in lot.classes]
    rows = []
    for group in lot.groups:
        totals = lot.totals(group)
        for label, name in (*enumerate(names), (ALL, "all")):
            rates = (lot.rate(group, label, basis) for basis in ("sites", "image", "area"))
            capture = lot.capture(label)
            figures = [
                *(end for rate in rates for end in (msgspec.structs.astuple(rate) if rate else [None] * 3)),
                totals.area_um2,
                *map(totals.lengths.get, _LENGTHS),
            ]
            tested = (
                (capture.found / capture.labels if capture.labels else None, capture.false_per_image)
                if capture
                else (None, None)
            )
            sites = (totals.sites, totals.failed_sites[label]) if totals.sites else (None, None)
            rows.append(
                (
                    group,
                    name,
                    totals.images,
                    totals.defects[label],
                    *sites,
                    *map(_rounded, figures),
                    totals.reviewed[label],
                    *map(_rounded, tested),
                    totals.not_judged,
                    *_cells(settings),
                )
            )
    return csv_bytes((*_SUMMARY_HEADER, *settings), rows)


def _by_image(lot: LotFigures, settings: dict[str, str]) -> bytes:
    inspection, cells = lot.inspection, _cells(settings)
    figures = (table.astype(int).tolist() for table in (lot.counts, lot.sites, lot.failed[:, ALL]))
    rows = [
        (image.path, *counts, None, sites or None, failed if sites else None, *cells)
        for image, counts, sites, failed in zip(inspection.judged, *figures, strict=True)
    ]
    # An image that was not judged must not pass for a clean one, nor go unnoticed.
    problems = [(one.file, one.message) for one in inspection.not_judged]
    problems += [(one.path, "Not inspected yet.") for one in inspection.pending]
    rows += [(path, *[None] * (len(lot.classes) + 1), why, None, None, *cells) for path, why in problems]
    return csv_bytes(("image", *lot.classes, "total", "problem", "sites", "failed_sites", *settings), rows)


def _cells(settings: dict[str, str]) -> list[object]:
    return [float(value) if key == "confidence" else value for key, value in settings.items()]


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.6g}")


def _page(lot: LotFigures, crops: bool) -> bytes:
    inspection = lot.inspection
    problems = [(one.file, one.message) for one in inspection.not_judged[:_LISTED_PROBLEMS]]
    return render(
        "lot.html",
        lot=lot,
        words=defectivity,
        not_judged=ReportTable("", ("Image", "Why"), problems),
        examples={
            name: own for label, name in enumerate(lot.classes) if crops and (own := _examples(lot, label))
        },
    )


def _examples(lot: LotFigures, label: int) -> list[tuple[str, str]]:
    """Cut crops of one class's defects, spread from the largest to the smallest: (data address, caption)."""
    found, rows, examples = lot.defects.found, DefectFilter("", label=label).rows(lot), []
    for row in rows[np.linspace(0, len(rows) - 1, min(len(rows), _EXAMPLES)).round().astype(int)].tolist():
        image, sites = found.images[found.boxes.image[row]], int(lot.defects.failed_sites[row])
        if is_intact(found.image_root, image):  # The figures stand without the images.
            crop = _crop(read_pixels(image.file_in(found.image_root)), found.boxes.xyxy[row])
            caption = image.path + (f", {sites} sites" if sites > 1 else "")
            examples.append((f"data:image/jpeg;base64,{b64encode(crop).decode()}", caption))
    return examples


def _crop(pixels: Pixels, box: Floats) -> bytes:
    """Cut a square around a box, and outline the box just outside its edge. Returns a JPEG file."""
    longer = max(*(box[2:] - box[:2]), 4)
    scale = _CROP_SIDE / min(4 * longer, 1.3 * longer + 60)
    shift = _CROP_SIDE / 2 - scale * (box[:2] + box[2:]) / 2
    crop = cv2.warpAffine(pixels, np.c_[scale * np.eye(2), shift + (scale - 1) / 2], (_CROP_SIDE, _CROP_SIDE))
    crop = crop if crop.ndim == 3 else cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
    corners = (box.reshape(2, 2) * scale + shift + [[-3], [3]]).round().astype(int).tolist()
    cv2.rectangle(crop, corners[0], corners[1], (0, 159, 230), 2)
    return cv2.imencode(".jpg", crop)[1].tobytes()
