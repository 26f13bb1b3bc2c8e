"""What an export would hold and what stands in its way, before anything is written."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from dsa_review.exporting.datasets import Blockers, blockers, build_dataset
from dsa_review.importing.problems import image_troubles
from dsa_review.model.dataset import MERGED_DATASETS
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.images import SPLITS
from dsa_review.model.wording import boxes_on_images
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import image_states, unfinished


@dataclass(frozen=True, eq=False)
class ExportPreview:
    """Tells what an export would hold, and what stands in its way."""

    open_items: Blockers
    missing: int
    """Of the dataset's images, those that are missing or changed."""
    summary: str
    """With any open items taken as suggested, or left out while an import question is open."""


def preview_export(snapshot: Snapshot, name: str, progress: Progress = no_progress) -> ExportPreview:
    open_items = blockers(snapshot, name)
    dataset = build_dataset(snapshot, name, "skip" if open_items.questions else "suggested")
    troubled = {problem.image for problem in image_troubles(snapshot.contents.catalog, progress)}
    sizes = Counter(dataset.splits)
    summary = (
        f"{boxes_on_images(len(dataset.boxes), len(dataset.images))}: "
        f"{', '.join(f'{sizes[split]:,} {split}' for split in SPLITS)}."
    )
    if name in MERGED_DATASETS and (waiting := unfinished(image_states(snapshot))):
        summary += f" Left out as not done: {waiting}."
    return ExportPreview(open_items, sum(image.path in troubled for image in dataset.images), summary)


def default_export_folder(project_folder: Path, name: str, format: str) -> Path:
    safe = "".join(letter if letter.isalnum() else "_" for letter in name)
    return project_folder / "exports" / f"{safe[:60]}-{format}"
