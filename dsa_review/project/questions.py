"""The questions that came up in reading the labelers' files."""

from typing import NamedTuple

import numpy as np
import xxhash

from dsa_review.model.boxes import Corners
from dsa_review.model.labelers import Labeler
from dsa_review.model.reading import ImportQuestion
from dsa_review.project.contents import Contents
from dsa_review.project.items import id_text

IMPORT = "import"
"""The name under which the command line lists these beside the queues."""


class PlacedQuestion(NamedTuple):
    """Places an import question in a project."""

    id: str
    labeler: Labeler
    """The import that it is about."""
    question: ImportQuestion
    images: list[int]
    """Those whose labels depend on the answer."""
    example: tuple[int, Corners | None]
    """An image in doubt, and a box on it as it is read for now."""

    @property
    def text(self) -> str:
        source = self.labeler.source.rpartition("/")[2]
        whose = "" if source.startswith(self.labeler.name) else f" ({self.labeler.name})"
        return f"{source}{whose}: {self.question.text}"


def open_questions(contents: Contents) -> list[PlacedQuestion]:
    return import_questions(contents, answered=False)


def import_questions(contents: Contents, answered: bool = True) -> list[PlacedQuestion]:
    """List the open questions, and with `answered` also those whose answer the expert may overrule."""
    found = []
    for one in contents.imports:
        for question in one.reading.questions if answered else one.reading.open_questions:
            paths = question.images_among(
                contents.index_of if question.images else one.images, one.former_paths
            )
            if images := sorted(contents.index_of[path] for path in paths if path in contents.index_of):
                number = xxhash.xxh3_64_intdigest(f"{one.name}/{one.reading.digest}/{question.key}".encode())
                found.append(
                    PlacedQuestion(
                        id_text(number >> 1), one, question, images, _example(contents, one, images)
                    )
                )
    return found


def _example(contents: Contents, labeler: Labeler, images: list[int]) -> tuple[int, Corners | None]:
    own = np.array([contents.index_of.get(path, -1) for path in labeler.images], np.int64)[
        labeler.boxes.image
    ]
    rows = np.flatnonzero(np.isin(own, images))
    return (int(own[rows[0]]), labeler.boxes.corners(int(rows[0]))) if len(rows) else (images[0], None)
