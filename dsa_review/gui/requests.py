"""What one page can ask another to show. `Session.send` opens `page` and hands it the request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from dsa_review.editing.editor import BoxRef
from dsa_review.editing.gallery import BoxList
from dsa_review.model.boxes import Corners
from dsa_review.project.history import LogEntry
from dsa_review.project.items import Item, Listing


class Request(Protocol):
    """Names the page that takes it."""

    @property
    def page(self) -> str: ...


@dataclass(frozen=True)
class ShowImage:
    """Opens an image, framing `box` and selecting the cluster that holds `box_id`."""

    page: ClassVar[str] = "review"
    image: int
    box: Corners | None = None
    box_id: int = 0


@dataclass(frozen=True)
class ShowItem:
    """Asks one item of a queue."""

    page: ClassVar[str] = "review"
    item: Item


@dataclass(frozen=True)
class ShowAct:
    """Goes to where an act was done, undone or redone."""

    page: ClassVar[str] = "review"
    act: LogEntry


@dataclass(frozen=True)
class ShowQueue:
    """Opens a queue, on the Review page or in the gallery."""

    kind: Listing
    page: str = "review"


@dataclass(frozen=True)
class ShowCrops:
    """Shows a list of boxes in the gallery."""

    page: ClassVar[str] = "gallery"
    boxes: BoxList


@dataclass(frozen=True)
class ProposeRules:
    """Looks for rules that would put these wrong boxes right."""

    page: ClassVar[str] = "rules"
    examples: Sequence[BoxRef]


@dataclass(frozen=True)
class ShowProblems:
    """Lists one labeler's problems, or with "" those of the images."""

    page: ClassVar[str] = "problems"
    labeler: str


@dataclass(frozen=True)
class ImportPaths:
    """Starts a new project from dropped files and folders."""

    page: ClassVar[str] = "new"
    paths: Sequence[Path]


@dataclass(frozen=True)
class UseRun:
    """Chooses a trained model on the page that evaluates or predicts."""

    page: str
    run: str
