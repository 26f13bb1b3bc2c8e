"""A folder of small pictures with two labelers' files, for tests where files change under a project."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import yaml

from dsa_review.consensus.settings import Settings
from dsa_review.exporting.export import export
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import Source, read_image_folder, read_sources
from dsa_review.importing.updates import apply_change, plan_change

SIDE = 128
CLASSES = ("CP", "MH", "PCH")
SLOTS = [(x, y, x + 14, y + 14) for x in range(4, 110, 20) for y in range(4, 110, 20)]


def picture(number):
    """One field of a hole array: the same lattice for every number, and other noise."""
    y, x = np.mgrid[:SIDE, :SIDE]
    noise = cv2.GaussianBlur(np.random.default_rng(number).normal(0, 45, (SIDE, SIDE)), (0, 0), 0.8)
    return (128 + 40 * np.cos(x / 2.5) * np.cos(y / 2.5) + noise).clip(0, 255).astype(np.uint8)


def defects(number):
    """By slot, the class that both labelers see. Every fifth picture is clean."""
    rng = np.random.default_rng(number)
    slots = rng.choice(len(SLOTS), 3, replace=False).tolist() if number % 5 != 4 else []
    return {slot: CLASSES[(number + place) % 3] for place, slot in enumerate(slots)}


class Lab:
    """A keeps one COCO file, and B a Pascal VOC file for each image."""

    def __init__(self, folder, paths=()):
        self.folder, self.root = Path(folder), Path(folder, "images")
        self.sources = {"A": self.folder / "A.json", "B": self.folder / "B"}
        self.path_of, self.count = {}, 0
        """Where each picture's file is now, by the picture's number."""
        self.drawn = {"A": {}, "B": {}}
        self.named = {"A": {}, "B": {}}
        """What each labeler's files call each picture."""
        self.root.mkdir(parents=True)
        self.add(paths)

    def add(self, paths, labelled=True):
        for path in paths:
            self.path_of = {number: own for number, own in self.path_of.items() if own != path}
            self.path_of[self.count] = path
            self.save(self.count)
            for name in self.drawn if labelled else ():
                self.drawn[name][self.count], self.named[name][self.count] = defects(self.count), path
            self.count += 1
        for name in self.drawn:
            self.write_labels(name)

    def save(self, number, pixels=None):
        (file := self.root / self.path_of[number]).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(cv2.imencode(file.suffix, picture(number) if pixels is None else pixels)[1])

    def move(self, paths):
        """Give pictures new paths, all at once."""
        data = {number: (self.root / self.path_of[number]).read_bytes() for number in paths}
        for number in paths:
            (self.root / self.path_of[number]).unlink()
        for number, path in paths.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(data[number])
        self.path_of |= paths

    def write_labels(self, name, todays_names=False, shift=0.0):
        if todays_names:
            self.named[name] = {n: path for n, path in self.path_of.items() if n in self.drawn[name]}
        records = {
            path: [
                (label, [edge + shift for edge in SLOTS[slot]]) for slot, label in self.drawn[name][n].items()
            ]
            for n, path in self.named[name].items()
        }
        (_write_coco if name == "A" else _write_voc)(self.sources[name], records)

    def create(self, **settings):
        images = read_image_folder(self.root)
        sources = [Source(path, name) for name, path in self.sources.items()]
        labelers = read_sources(sources, images.images, lambda *_: None)
        return create_project(
            self.folder / "project", images, labelers, Settings(classes=CLASSES, **settings)
        )

    def exported(self, project, **options):
        """Export, and give the split and the classes by slot of each picture, known by its pixels."""
        export(project.snapshot(), out := self.folder / "out", **options)
        names, found = yaml.safe_load((out / "data.yaml").read_text())["names"], {}
        known = np.array([picture(number).ravel() for number in range(self.count)], float)
        for file in out.glob("images/*/*"):
            pixels = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE).ravel()
            number = int(np.corrcoef(pixels, known)[0, 1:].argmax())
            text = (out / "labels" / file.parent.name / f"{file.stem}.txt").read_text()
            rows = [line.split() for line in text.splitlines()]
            boxes = {
                _slot_at(float(x) * SIDE, float(y) * SIDE): names[int(label)] for label, x, y, *_ in rows
            }
            assert number not in found and len(boxes) == len(rows), "something is exported twice"
            found[number] = file.parent.name, boxes
        return found

    def labels(self, project, **options):
        return {number: boxes for number, (_, boxes) in self.exported(project, **options).items()}


def with_second_week(lab, folder):
    """Another lab, whose further pictures have the same names as the first one's."""
    week = Lab(folder)
    week.count = lab.count
    week.add(lab.path_of.values())
    return week


def update(project, **what):
    """With no keyword, as `dsa-review update --apply`. Returns what the user is told."""
    change = plan_change(project.snapshot(), **what or {"reimport": None, "rescan": True})
    apply_change(project, change)
    return " ".join(change.lines)


def _slot_at(x, y):
    (slot,) = (n for n, (x1, y1, x2, y2) in enumerate(SLOTS) if max(abs(x - x1 - 7), abs(y - y1 - 7)) < 1)
    return slot


def _write_coco(file, records):
    boxes = [(image, *box) for image, own in enumerate(records.values()) for box in own]
    document = {
        "images": [{"id": number, "file_name": path} for number, path in enumerate(records)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
        "annotations": [
            {"image_id": image, "category_id": CLASSES.index(label), "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for image, label, (x1, y1, x2, y2) in boxes
        ],
    }
    file.write_text(json.dumps(document))


def _write_voc(folder, records):
    shutil.rmtree(folder, ignore_errors=True)
    for path, boxes in records.items():
        corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        objects = "".join(
            f"<object><name>{label}</name><bndbox>{corners.format(*box)}</bndbox></object>"
            for label, box in boxes
        )
        (file := (folder / path).with_suffix(".xml")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"<annotation><filename>{Path(path).name}</filename>{objects}</annotation>")
