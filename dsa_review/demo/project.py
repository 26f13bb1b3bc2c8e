"""Make the demo project: a simulated wafer, read by the real importers, with the paper's rules on."""

from pathlib import Path

import platformdirs

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Settings
from dsa_review.demo.layout import CLASSES
from dsa_review.demo.wafer import DEFAULT_IMAGES, write_wafer
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import Source, read_image_folder, read_source
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.places import PROJECT_FILE
from dsa_review.project.project import Project

_UNFINISHED = ".unfinished-demo"


def open_demo(
    folder: Path | None = None,
    images: int | None = None,
    seed: int = 0,
    deal: bool = False,
    progress: Progress = no_progress,
    rough: bool = False,
) -> Project:
    """Make the demo, or reopen it with its decisions. By default it lives in the user's data folder."""
    count = images or DEFAULT_IMAGES
    name = f"Demo, {count} images" + (f", seed {seed}" if seed else "") + (", dealt" if deal else "")
    name += ", rough" if rough else ""
    folder = folder or platformdirs.user_data_path("DSA Review", appauthor=False) / name
    if (folder / PROJECT_FILE).exists():
        project = Project.open(folder)
        if not project.contents.catalog.simulated or len(project.images) != (images or len(project.images)):
            raise UserError(f"{folder} already holds another project. Choose an empty folder for the demo.")
        return project
    if (
        folder.exists()
        and not (folder / _UNFINISHED).exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise UserError(f"{folder} is not empty. Choose a new or empty folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _UNFINISHED).touch()
    files = write_wafer(folder, count, seed, deal, progress, rough)
    pictures = read_image_folder(files.images, progress)
    sources = [Source(path, labeler) for labeler, path in files.labels.items()]
    labelers = [one for source in sources for one in read_source(source, pictures.images, progress)]
    settings = Settings(classes=tuple(CLASSES), rules=load_rules("paper"))
    project = create_project(folder, pictures, labelers, settings, simulated=True)
    (folder / _UNFINISHED).unlink()
    return project
