"""Measure a folder of images into two spreadsheets, without a project."""

import mmap
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from dsa_review.formats import limits
from dsa_review.formats.files import IMAGE_SUFFIXES, digest, in_threads, read_file, suffix_of, users_files
from dsa_review.formats.folder_writer import Output, check_folder, write_folder
from dsa_review.formats.measuring import measure_images
from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import DataBar, ImageInfo
from dsa_review.model.wording import counted

_FILES = ("images.csv", "holes.csv")
_LENGTHS = ("pitch", "cd", "lcdu", "placement_error")
_IMAGE_COLUMNS = (
    *("image", "lattice", "pixel_nm"),
    *(f"{length}_{unit}" for length in _LENGTHS for unit in ("px", "nm")),
    *("sites", "failed_sites", "closed_sites", "field_top", "field_bottom", "problem"),
)
_HOLE_COLUMNS = ("image", "x", "y", "diameter_px", "diameter_nm", "openness")


@dataclass(frozen=True)
class FolderSummary:
    """Counts what measuring a folder found."""

    lattices: Counter[str]
    """The number of images with each kind of lattice."""
    sites: int
    failed_sites: int
    problems: list[Problem]

    def __str__(self) -> str:
        names = {"none": "without a lattice"}
        kinds = ", ".join(f"{count:,} {names.get(kind, kind)}" for kind, count in self.lattices.most_common())
        text = f"Measured {counted(self.lattices.total(), 'image')}: {kinds}."
        return (
            f"{text} Of {counted(self.sites, 'site')}, {self.failed_sites:,} failed." if self.sites else text
        )


def measure_folder(
    images: Path,
    out: Path,
    pixel_nm: float | None = None,
    data_bar: DataBar | None = None,
    progress: Progress = no_progress,
) -> FolderSummary:
    """Write `images.csv` and `holes.csv` to `out`, for the images in a folder or for one image file."""
    problems: list[Problem] = []
    root, paths = _image_paths(images, problems)

    def describe(path: str) -> ImageInfo:
        try:
            own = digest(read_file(root / path, limits.IMAGE_FILE_BYTES))
        except UserError:  # Measuring it will say why.
            own = ""
        return ImageInfo(path, 0, 0, own, pixel_nm=pixel_nm, data_bar=data_bar)

    listed = in_threads(describe, paths, "Reading images", progress)
    output = Output("measurements", {image.digest for image in listed}, images)
    check_folder(out, _FILES, output)
    rows, lattices, sites, failed = [], Counter[str](), 0, 0
    # A large lot has more sites than fit in memory.
    with tempfile.TemporaryFile() as holes:
        holes.write(csv_bytes(_HOLE_COLUMNS, ()))
        for path, result in zip(paths, measure_images(root, listed, progress), strict=True):
            if isinstance(result, str):
                problems.append(Problem(path, result, path, "rejected"))
                continue
            rows.append(_image_row(path, result))
            holes.write(_hole_rows(path, result))
            lattices[result.kind] += 1
            sites, failed = sites + len(result), failed + int(result.failed.sum())
        if not rows:
            raise UserError(f"No image in {images} can be read. {problems[0].file}: {problems[0].message}")
        rows += [[one.file, *[None] * (len(_IMAGE_COLUMNS) - 2), one.message] for one in problems]
        table = csv_bytes(_IMAGE_COLUMNS, sorted(rows, key=lambda row: str(row[0])))
        holes.flush()
        with mmap.mmap(holes.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            write_folder(out, {_FILES[0]: table, _FILES[1]: lambda: cast(bytes, mapped)}, progress, output)
    return FolderSummary(lattices, sites, failed, problems)


def _image_paths(images: Path, problems: list[Problem]) -> tuple[Path, list[str]]:
    if images.is_file():
        return images.parent, [images.name]
    if not images.is_dir():
        raise UserError(f"The image folder {images} does not exist. Check the path.")
    paths = sorted(path for path, _ in users_files(images, problems) if suffix_of(path) in IMAGE_SUFFIXES)
    if not paths:
        raise UserError(f"{images} holds no PNG, JPEG, BMP or TIFF image.")
    return images, paths


def _image_row(path: str, found: Measurement) -> list[object]:
    pixels = [getattr(found, name) for name in _LENGTHS]
    lengths = [found.pixel_nm, *(value for length in pixels for value in (length, found.in_nm(length)))]
    counts = [int(flags.sum()) if len(found) else None for flags in (found.failed, found.closed)]
    rounded = [value and float(f"{value:.6g}") for value in lengths]
    return [path, found.kind, *rounded, len(found), *counts, *found.field_rows, None]


def _hole_rows(path: str, found: Measurement) -> bytes:
    name = csv_bytes([path], ()).decode("utf-8-sig").rstrip().encode().replace(b"%", b"%%")
    table = np.column_stack(
        [found.xy, found.diameter, found.diameter * (found.pixel_nm or np.nan), found.openness]
    )
    numbers = (b"%.2f,%.2f,%.2f,%.5g,%.3f\r\n" * len(found) % tuple(table.ravel().tolist())).replace(
        b"nan", b""
    )
    return (name + b",%b") * len(found) % tuple(numbers.splitlines(keepends=True))
