"""Three exports to a YOLO folder as a plain script: standard parsers, ensemble-boxes and file copies.

python -m tests.benchmarks.plain_pipeline IMAGES COCO_FILE VOC_FOLDER YOLO_FOLDER OUT
"""

import json
import random
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from tests.support.plain_script import merge

CLASSES = "CP", "MH", "PCH"


def main(images, coco, voc, yolo, out):
    sizes, labels = {}, defaultdict(list)
    for file in images.glob("*/*.png"):
        with Image.open(file) as picture:
            sizes[f"{file.parent.name}/{file.stem}"] = picture.size

    document = json.loads(coco.read_text())
    keys = {
        one["id"]: "/".join(one["path"].removesuffix(".png").split("/")[-2:]) for one in document["images"]
    }
    names = {one["id"]: one["name"] for one in document["categories"]}
    for one in document["annotations"]:
        x, y, width, height = one["bbox"]
        labels[keys[one["image_id"]]].append(("A", names[one["category_id"]], (x, y, x + width, y + height)))
    for file in voc.glob("*/*.xml"):
        for one in ElementTree.parse(file).iter("object"):
            box = tuple(float(one.findtext(f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax"))
            labels[f"{file.parent.name}/{file.stem}"].append(("B", one.findtext("name"), box))
    for listing in yolo.glob("*/classes.txt"):
        names = listing.read_text().splitlines()
        for file in set(listing.parent.glob("*.txt")) - {listing}:
            width, height = sizes[key := f"{file.parent.name}/{file.stem}"]
            for line in file.read_text().splitlines():
                index, x, y, w, h = map(float, line.split())
                box = (x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height
                labels[key].append(("C", names[int(index)], box))

    final, _ = merge(labels, sizes)
    order = random.Random(0).sample(sorted(sizes), len(sizes))
    for split in ("train", "val", "test"):
        (out / "images" / split).mkdir(parents=True)
        (out / "labels" / split).mkdir(parents=True)
    for place, key in enumerate(order):
        split = "train" if place < 0.7 * len(order) else "val" if place < 0.85 * len(order) else "test"
        (width, height), stem = sizes[key], key.replace("/", "_")
        shutil.copyfile(images / f"{key}.png", out / "images" / split / f"{stem}.png")
        rows = (
            f"{CLASSES.index(name)} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f} "
            f"{(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
            for name, (x1, y1, x2, y2) in final.get(key, ())
        )
        (out / "labels" / split / f"{stem}.txt").write_text("".join(rows))
    (out / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {list(CLASSES)}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
