"""A project with its images and models as one file, which opens on another machine."""

import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dsa_review.formats.files import cause
from dsa_review.importing.problems import image_troubles
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.places import KEPT_WITH_THE_PROJECT, PACK_SUFFIX, PROJECT_FILE
from dsa_review.model.wording import counted
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.store import Store

_IMAGES = "images"


def pack(snapshot: Snapshot, file: Path, progress: Progress = no_progress) -> Path:
    """Write the project as a zip archive. Returns the file, which gets the suffix of a pack."""
    file = file if file.suffix == PACK_SUFFIX else file.with_name(file.name + PACK_SUFFIX)
    if troubles := image_troubles(snapshot.contents.catalog, progress):
        first, count = troubles[0], counted(len(troubles), "image")
        raise UserError(f"Cannot pack {count}, such as {first.image}. {first.message}")
    folder = snapshot.folder
    members = {f"{_IMAGES}/{one.path}": one.file_in(snapshot.image_root) for one in snapshot.images}
    for name, image in list(
        members.items()
    ):  # Some microscopes write the scale into a file beside the image.
        beside = image.with_suffix(".txt"), image.with_name(f"{image.stem}-tif.hdr")
        members |= {f"{name.rpartition('/')[0]}/{one.name}": one for one in beside if one.is_file()}
    for top in (folder / name for name in KEPT_WITH_THE_PROJECT):
        members |= {
            one.relative_to(folder).as_posix(): one for one in (top, *top.rglob("*")) if one.is_file()
        }
    try:
        with TemporaryDirectory(prefix=".packing-", dir=file.parent) as scratch:
            with (draft := Path(scratch, file.name)).open("wb") as stream:
                # Images and weights hardly shrink, so they are stored as they are.
                with zipfile.ZipFile(stream, "w", strict_timestamps=False) as archive:
                    archive.writestr(
                        PROJECT_FILE, Store(folder / PROJECT_FILE).to_bytes(), zipfile.ZIP_DEFLATED
                    )
                    for done, (name, source) in enumerate(members.items()):
                        progress("Packing", done, len(members))
                        archive.write(source, name)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {cause(error)}.") from error
    return file


def unpack(file: Path, folder: Path | None = None, progress: Progress = no_progress) -> Project:
    """Make a project of a pack: in `folder`, or else in a new one beside the file."""
    if folder is None:
        names = (file.stem, *(f"{file.stem} {number}" for number in range(2, 1000)))
        folder = next(own for name in names if not (own := file.with_name(name)).exists())
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty. Choose a new folder for the project.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (
            zipfile.ZipFile(file) as archive,
            TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch,
        ):
            members, draft = archive.infolist(), Path(scratch, "project")
            if PROJECT_FILE not in archive.namelist():
                raise zipfile.BadZipFile("it holds no project")
            if (size := sum(one.file_size for one in members)) > shutil.disk_usage(scratch).free:
                raise UserError(f"{file} needs {size / 1e9:,.1f} GB, more than is free in {folder.parent}.")
            for done, member in enumerate(members):
                progress("Unpacking", done, len(members))
                archive.extract(member, draft)
            _point_at_own_images(Project.open(draft))
            if folder.exists():
                folder.rmdir()
            draft.rename(folder)
    except zipfile.BadZipFile as error:
        raise UserError(f"{file} is damaged or not a packed project ({error}). Ask for it again.") from error
    except OSError as error:
        raise UserError(f"Cannot unpack {file}: {cause(error)}.") from error
    return Project.open(folder)


def open_or_unpack(path: Path, progress: Progress = no_progress) -> Project:
    return unpack(path, None, progress) if path.suffix == PACK_SUFFIX else Project.open(path, progress)


def _point_at_own_images(project: Project) -> None:
    now = project.snapshot()
    catalog = now.contents.catalog
    catalog = catalog.rooted((project.folder / _IMAGES).as_posix(), dict.fromkeys(catalog.batches, ""))
    moved = Snapshot(replace(now.contents, catalog=catalog), now.settings, now.decisions, now.basis)
    project.replace_contents("Unpack", moved, can_undo=False)
