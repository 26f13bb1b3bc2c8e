"""Everything that is wrong or doubtful in a project's files."""

from pathlib import Path

from msgspec.structs import replace

from dsa_review.consensus.contradictions import contradictions
from dsa_review.importing.rescan import scan_batches
from dsa_review.model.errors import Problem, Progress, no_progress
from dsa_review.model.labelers import Labeler
from dsa_review.model.wording import counted
from dsa_review.project.contents import Catalog
from dsa_review.project.snapshot import Snapshot


def all_problems(snapshot: Snapshot, progress: Progress = no_progress) -> list[Problem]:
    """List the problems, the gravest first. This reads the image folder, so it may take long."""
    contents = snapshot.contents
    troubles = image_troubles(contents.catalog, progress)
    if images_are_gone(snapshot):
        message = f"None of the {counted(len(troubles), 'image')} is here. If they moved, locate them."
        troubles = [Problem(contents.catalog.image_root, message, kind="rejected")]
    imported = [problem for labeler in contents.imports for problem in labeler_problems(labeler)]
    found = [
        *troubles,
        *_contradictions(snapshot),
        *contents.catalog.image_problems,
        *imported,
    ]
    return list(dict.fromkeys(found))


def images_are_gone(snapshot: Snapshot) -> bool:
    """Tell quickly, from a sample, whether none of the images is where it should be."""
    root, images = Path(snapshot.contents.catalog.image_root), snapshot.images
    return not any(image.file_in(root).exists() for image in images[:: len(images) // 20 + 1])


def image_troubles(catalog: Catalog, progress: Progress = no_progress) -> list[Problem]:
    """List the images that are missing, changed or no longer readable."""
    found, problems = scan_batches(catalog, catalog.images, progress)
    digests = {image.path: image.digest for image in found}
    causes = {problem.image: problem.message for problem in problems}
    troubles = []
    for image in catalog.images:
        if image.path not in digests:
            cause = causes.get(image.path, "The image is missing. If it was renamed, an update finds it.")
        elif digests[image.path] != image.digest:
            cause = "The image has changed since it was imported: put it back, or update the project."
        else:
            continue
        troubles.append(
            Problem(image.path, f"{cause} Its labels and decisions are kept.", image.path, "rejected")
        )
    return troubles


def labeler_problems(labeler: Labeler) -> list[Problem]:
    """List a labeler's problems with their source's name in front, since file names often repeat."""
    source = Path(labeler.source).name
    return [
        problem if problem.file == source else replace(problem, file=f"{source}/{problem.file}")
        for problem in labeler.problems
    ]


def _contradictions(snapshot: Snapshot) -> list[Problem]:
    evidence = snapshot.evidence
    source = {labeler.name: labeler.source for labeler in snapshot.contents.labelers}
    return [
        Problem(
            source[name := evidence.labelers[found.labeler]] or name,
            f"{name} wrote {evidence.names[found.written]} "
            f"where the others agree on {evidence.names[found.agreed]}, "
            f"in {found.cases:,} of {found.total:,} cases. "
            f"The class list may have changed while {name} was labelling.",
            snapshot.images[found.image].path,
        )
        for found in contradictions(snapshot.basis)
    ]
