"""An export: the dataset, with a manifest and the decision log that say how it came about."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from dsa_review import __version__
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.exporting.datasets import OpenTies, blockers, build_dataset
from dsa_review.formats.export import write_dataset
from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.importing.problems import image_troubles
from dsa_review.model.dataset import MERGED_DATASETS, Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import SPLITS, Split
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.advice import model_part, model_part_note, with_advised_answers
from dsa_review.project.items import id_text
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import image_states, unfinished


@dataclass(frozen=True)
class Exported:
    """Tells where an export went and what it holds."""

    folder: Path
    lines: tuple[str, ...]
    """What was written and what was left out, in plain sentences."""


def export(
    snapshot: Snapshot,
    out: Path,
    name: str = "final",
    format: str = "yolo",
    open_ties: OpenTies = "refuse",
    skip_missing: bool = False,
    progress: Progress = no_progress,
) -> Exported:
    """Write one of the project's datasets to the folder `out`."""
    progress("Merging the labels", 0, 1)
    dataset, open_items = build_dataset(snapshot, name, open_ties), blockers(snapshot, name)
    notes = []
    if open_items:
        notes.append(f"{'Skipped' if open_ties == 'skip' else 'Took the suggestions for'} {open_items}.")
    if skip_missing and (
        troubled := {problem.image for problem in image_troubles(snapshot.contents.catalog, progress)}
    ):
        dataset = dataset.select([image.path not in troubled for image in dataset.images])
        notes.append(f"Left out {counted(len(troubled), 'missing or changed image')}.")
    if name in MERGED_DATASETS and (waiting := unfinished(image_states(snapshot))):
        notes.append(f"Left out as not done: {waiting}.")
    if not dataset.images:
        raise UserError(f"No image is left to export. {' '.join(notes)}".strip())
    set_aside = (
        int((snapshot.clusters.set_aside & ~snapshot.clusters.faint).sum()) if name in MERGED_DATASETS else 0
    )
    if set_aside:
        notes.append(f"Set aside for too little support: {counted(set_aside, 'box')}, in the lone queue.")
    if model_made := int(dataset.boxes.model_made.sum()):
        notes.append(f"Made by models alone, and marked so: {counted(model_made, 'box')}.")
    advised = with_advised_answers(snapshot) if open_ties == "suggested" else snapshot
    part = model_part(advised) if name in MERGED_DATASETS else dict.fromkeys(SPLITS, (0, 0))
    notes += filter(None, [model_part_note(*part["test"])])
    if snapshot.contents.catalog.simulated:
        notes.append("The images and labels are simulated.")

    manifest = _manifest(snapshot, dataset, format, open_ties, set_aside, part, notes)
    extras = {"manifest.json": manifest, "decisions.csv": log_csv(snapshot)}
    write_dataset(dataset, out, format, extras, progress, snapshot.contents.label_sources)
    sizes = Counter(dataset.splits)
    headline = (
        f"Exported {boxes_on_images(len(dataset.boxes), len(dataset.images))} "
        f"({', '.join(f'{sizes[split]:,} {split}' for split in SPLITS)}) to {out}."
    )
    return Exported(out, (headline, *notes))


def log_csv(snapshot: Snapshot) -> bytes:
    """Every line of the log, undone ones too. `stands` says which decisions shape the labels now."""
    live = {decision.id for made in snapshot.decisions.values() for decision in made}
    path_of = {image.key: image.path for image in snapshot.images}
    rows: list[tuple[object, ...]] = []
    for line, entry in enumerate(snapshot.log, 1):
        start = line, entry.when, entry.who, entry.action, entry.title
        rows += [
            (
                *start,
                *(
                    one.kind,
                    path_of.get(one.image, one.image),
                    one.label,
                    *(round(edge, 2) for edge in one.box),
                    one.queue,
                ),
                " ".join(f"#{id_text(box)}" for box in one.boxes),
                "yes" if one.id in live else "no",
                "model" if one.by_model else "person",
            )
            for one in entry.decisions
        ] or [(*start, *[""] * 11)]
    header = "line when who action title decision image class x1 y1 x2 y2 queue boxes stands made_by"
    return csv_bytes(header.split(), rows)


def _manifest(
    snapshot: Snapshot,
    dataset: Dataset,
    format: str,
    open_ties: OpenTies,
    set_aside: int,
    part: dict[Split, tuple[int, int]],
    notes: list[str],
) -> bytes:
    catalog, settings = snapshot.contents.catalog, snapshot.settings
    document = {
        "app": "DSA Review",
        "version": __version__,
        "dataset": dataset.name,
        "format": format,
        "open_ties": open_ties,
        "simulated": catalog.simulated,
        "boxes": len(dataset.boxes),
        "set_aside": set_aside,
        "model_made": {split: made for split, (made, _) in part.items()},
        "model_prompted": {split: prompted for split, (_, prompted) in part.items()},
        "notes": notes,
        "settings": msgspec.structs.replace(settings, threshold=settings.overlap),
        "rules": [sentence(rule) for rule in settings.rules if rule.enabled],
        # Names only: an export is handed on, and a full path would tell of the machine that made it.
        "sources": {
            one.name: {
                "source": Path(one.source).name,
                "format": one.format,
                "model": one.is_model,
                "sha256": one.hashes,
            }
            for one in snapshot.contents.labelers
        },
        "split": {
            "shares": catalog.split_shares,
            "seed": catalog.split_seed,
            "images": {
                image.path: split for image, split in zip(dataset.images, dataset.splits, strict=True)
            },
        },
    }
    return msgspec.json.format(msgspec.json.encode(document), indent=1)
