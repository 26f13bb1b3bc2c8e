"""Upgrading a project file from format 1, in which names stood for classes and boxes."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from dsa_review.consensus.evidence import box_ids
from dsa_review.consensus.settings import Settings, with_keys_for
from dsa_review.formats.image_folder import scan_images
from dsa_review.model.errors import Progress
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.opinions import NO_DEFECT, Examination, Opinion
from dsa_review.project.box_ids import with_box_ids
from dsa_review.project.contents import Catalog, Contents
from dsa_review.project.history import History, LogEntry, signed
from dsa_review.project.store import Transaction


def from_format_1(folder: Path, progress: Progress, transaction: Transaction) -> None:
    """Give classes keys, boxes stored ids and images fingerprints. An image's key is its path already."""
    first = _keyed(msgspec.msgpack.decode(transaction.part("settings"), type=Settings))
    history = History(first)
    for line, entry in enumerate(transaction.entries(0), 1):
        if entry.settings:
            entry = msgspec.structs.replace(entry, settings=_keyed(entry.settings))
            transaction.append(entry, line)
        history.play(entry)
    names = ["catalog", *(name for name in transaction.names() if name.startswith("labeler/"))]
    contents = Contents.from_parts(list(map(transaction.part, names)))
    contents = contents.seen_from(folder)
    contents = Contents(_fingerprinted(contents.catalog, progress), _identified(contents, history))
    parts = contents.parts()
    fixed = {"settings": first, "opinions": _audit_of(transaction.part("findings"))}
    parts_now = parts | {name: msgspec.msgpack.encode(value) for name, value in fixed.items()}
    transaction.put(dict.fromkeys([*names, "findings"]) | parts_now)
    transaction.append(signed(LogEntry(action="import", title="Upgrade to format 2", parts=tuple(parts))))


def _audit_of(findings: bytes) -> list[Examination]:
    """Turn an audit's findings into opinions. Their priority ranked them, and was no chance."""
    opinions = []
    for one in msgspec.msgpack.decode(findings):
        answer, chance = NO_DEFECT if one["kind"] == "false" else one["label"], 0.5 + one["priority"] / 4
        place = {"image": one["image"], "box": tuple(one["box"]), "box_id": one["box_id"]}
        opinions.append(Opinion(**place, chances={answer: chance}, seen=(answer, one["priority"])))
    return [Examination(examiner="audit", opinions=tuple(opinions))] if opinions else []


def _keyed(settings: Settings) -> Settings:
    """In format 1 a decision followed the same mapping of names as the labelers' files."""
    renames = {name_key(old): new for old, new in settings.renames.items()}
    former = {old: new for old, new in renames.items() if new and old not in map(name_key, settings.classes)}
    own = with_keys_for({}, settings.classes)
    return msgspec.structs.replace(settings, renames=renames, class_names=own | former)


def _identified(contents: Contents, history: History) -> tuple[Labeler, ...]:
    """Keep the ids that format 1 computed, except where a decision lost its boxes to a re-save."""
    made = [decision for image in history.images() for decision in history.live(image)]
    ids = [box_ids(one) for one in contents.imports]
    present = set(np.concatenate(ids).tolist()) | {decision.id for decision in made}
    lost = {one.image for one in made if one.boxes and present.isdisjoint(one.boxes)}
    named = [box for decision in made for box in decision.boxes]
    imports = []
    for one, own in zip(contents.imports, ids, strict=True):
        free = np.array([path in lost for path in one.images], bool)[one.boxes.image] & ~np.isin(own, named)
        score = one.boxes.score if one.is_model else np.full(len(own), np.nan)  # Format 1 passed over them.
        imports.append(replace(one, boxes=one.boxes.with_columns(id=own * ~free, score=score)))
    return with_box_ids(imports, (), contents.catalog, made)


def _fingerprinted(catalog: Catalog, progress: Progress) -> Catalog:
    """Without a fingerprint, a re-saved image could not be told from another picture."""
    root = Path(catalog.image_root)
    found = scan_images(root, catalog.images, progress)[0] if root.is_dir() else []
    prints = {image.digest: image.fingerprint for image in found}
    images = (msgspec.structs.replace(one, fingerprint=prints.get(one.digest, b"")) for one in catalog.images)
    return msgspec.structs.replace(catalog, images=tuple(images))
