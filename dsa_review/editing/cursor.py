"""Where the expert is: an image, a queue, its current item, and the selected boxes."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from dsa_review.editing.editor import BoxRef
from dsa_review.editing.edits import ref_of
from dsa_review.model.boxes import Corners
from dsa_review.project.history import LogEntry
from dsa_review.project.items import ASKED_BEFORE_DONE, BLOCKING, KINDS, Item, Kind, Listing, id_text
from dsa_review.project.project import Project
from dsa_review.project.queues import queue_order
from dsa_review.project.states import ImageState


class _Place(msgspec.Struct):
    image: str
    queue: Listing
    last_item: Item | None
    at_item: bool
    selection: list[tuple[int, bool]]


class Cursor:
    """Tracks the expert's image, queue, item and selection.

    All methods but `go_to_image`, `follow_images` and `remember` need a prepared project.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self.kind: Listing = "tie"
        self.item: Item | None = None
        """The question that a key would answer."""
        self.selection: list[BoxRef] = []
        self._last_item: Item | None = None
        self.image, self._key = 0, project.images[0].key

    @property
    def queue(self) -> list[Item]:
        return self._project.queues[self.kind]

    def position(self) -> tuple[int, int]:
        """Give the current item's number among the open ones of its queue, and how many those are."""
        item = self._last_item if self.item else None
        return self._project.queues.place_in_queue(item, self.kind) + 1 if item else 0, len(self.queue)

    def upcoming(self, count: int) -> list[Item]:
        start = self._project.queues.place_in_queue(self._last_item, self.kind) if self._last_item else 0
        start += self.item is not None
        return [self.queue[(start + step) % len(self.queue)] for step in range(min(count, len(self.queue)))]

    def go_to_image(self, image: int) -> None:
        self.image, self._key = image, self._project.images[image].key
        self.item, self.selection = None, []

    def go_to_item(self, item: Item) -> None:
        """Ask an item. For an unreviewed image, the questions on it come first, from the top down."""
        self.go_to_image(item.image_index)
        self.kind, self._last_item = self.kind if self._lists(item) else item.kind, item
        if item.kind == "unreviewed":
            doubts = (
                one for one in self._project.queues.on_image(self.image) if one.kind in ASKED_BEFORE_DONE
            )
            item = min(doubts, key=lambda one: one.box[1], default=item)
        self.item = item
        if item.box_id:
            self.selection = [ref_of(item), *([BoxRef(self.image, item.partner)] if item.partner else [])]

    def go_to_queue(self, kind: Listing) -> None:
        self.kind, self._last_item = kind, None
        self.advance()

    def next_queue(self) -> Kind | None:
        """Find the next queue that holds anything."""
        start, queues = (
            next((n for n, kind in enumerate(KINDS) if kind == self.kind), len(KINDS)),
            self._project.queues.by_kind,
        )
        return next(
            (kind for kind in (*KINDS[start + 1 :], *KINDS[:start]) if queues[kind] and kind != "rule"), None
        )

    def advance(self, by: int = 0) -> None:
        """Move on from the last item shown or, if that has been answered, from the one in its place."""
        unfinished = self._last_item and not by and self._find("unreviewed", self._last_item.id)
        if unfinished and self.kind == "unreviewed":
            self.go_to_item(unfinished)
            return
        if not self.queue:
            # With nothing selected, one key too many cannot change the box that was just decided.
            self.go_to_image(self.image)
            return
        place = self._project.queues.place_in_queue(self._last_item, self.kind) if self._last_item else 0
        self.go_to_item(self.queue[(place + by) % len(self.queue)])

    def step(self, by: int) -> None:
        """Go to the next or previous item. If none is current, an item on this image comes first."""
        here = [item for item in self._project.queues.on_image(self.image) if self._lists(item)]
        if self.item:
            self.advance(by)
        elif here and by > 0 and not (self._last_item and self._last_item.image_index == self.image):
            self.go_to_item(min(here, key=queue_order))
        else:
            self.advance(min(by, 0))

    def go_to_unfinished(self) -> bool:
        """Go to the first unreviewed image, or else to the next that is not done. False if all are done."""
        queues = self._project.queues
        waiting = np.flatnonzero((queues.states != ImageState.DONE) & queues.within)
        if queues["unreviewed"]:
            self.kind, self._last_item = "unreviewed", self._last_item if self.kind == "unreviewed" else None
            self.advance()
        else:
            self.go_to_image(
                int(waiting[np.searchsorted(waiting, self.image) % len(waiting)])
                if len(waiting)
                else self.image
            )
        return bool(len(waiting))

    def select(self, refs: Sequence[BoxRef]) -> None:
        """Select boxes. One that the queue asks about becomes its current item."""
        self.item, self.selection = None, list(refs)
        if len(refs) != 1:
            return
        clusters = self._project.image(self.image).clusters
        if (row := clusters.row_of(refs[0].box_id)) is None:
            self.selection = []
        elif item := self._find(self.kind, id_text(int(clusters.fused.id[row]))):
            self.go_to_item(item)

    def go_to_act(self, act: LogEntry) -> Corners:
        """Go to the place of an act that was undone or redone, and return the box to show."""
        decision = next((one for one in act.decisions if one.kind != "dismiss"), act.decisions[0])
        self.go_to_image(self._project.contents.index_of_key.get(decision.image, self.image))
        reopened = (self._find(kind, id_text(decision.item)) for kind in KINDS if kind == decision.queue)
        if item := next(reopened, None):
            self.go_to_item(item)
            return item.box
        self.select([BoxRef(self.image, decision.boxes[0] if decision.boxes else decision.id)])
        return decision.box

    def follow_images(self) -> None:
        """Stay on the same picture after an update has renumbered the images."""
        if (image := self._project.contents.index_of_key.get(self._key, 0)) != self.image:
            self.go_to_image(image)

    def mend(self) -> bool:
        """Catch up with a change to the project. True if the current item is no longer asked."""
        clusters = self._project.image(self.image).clusters
        self.selection = [ref for ref in self.selection if clusters.row_of(ref.box_id) is not None]
        if self.item is None:
            return False
        item = self._find(self.item.kind, self.item.id)
        if item and self._lists(item):
            self.go_to_item(item)
        else:
            self.item = item
        return item is None

    def remember(self) -> None:
        """Note the place, which is saved with the next change and when the project closes."""
        selection = [(ref.box_id, ref.merged) for ref in self.selection]
        place = _Place(self._key, self.kind, self._last_item, self.item is not None, selection)
        self._project.place["cursor"] = msgspec.to_builtins(place)

    def resume(self) -> bool:
        """Go back to where the expert left, or to the first question. True if it is exactly there."""
        with suppress(KeyError, msgspec.ValidationError):
            place = msgspec.convert(self._project.place["cursor"], _Place)
            self.go_to_image(self._project.contents.index_of_key[place.image])
            self.kind, self._last_item = place.queue, place.last_item
            self.item = place.last_item if place.at_item else None
            self.selection = [BoxRef(self.image, *ref) for ref in place.selection]
            if answered := self.mend():
                self.advance()
            return not answered
        queues = self._project.queues.by_kind
        self.go_to_queue(
            next((kind for kind in (*BLOCKING, "unreviewed") if queues[kind] and kind != "rule"), "tie")
        )
        return False

    def _lists(self, item: Item) -> bool:
        if self.kind != "all":
            return item.kind == self.kind
        place = self._project.queues.place_in_queue(item, "all")
        return item in self.queue[place : place + 1]

    def _find(self, kind: Listing, item_id: str) -> Item | None:
        items = (item for item in self._project.queues.on_image(self.image) if item.id == item_id)
        return next(
            (item for item in items if item.kind == kind or (kind == "all" and self._lists(item))), None
        )
