"""Set the pixel size and the data bar of a folder or an image, where the files do not tell them rightly."""

from collections.abc import Mapping

from dsa_review.model.errors import UserError
from dsa_review.model.images import DataBar, checked_pixel_size
from dsa_review.project.snapshot import Snapshot


def pixel_sizes_with(snapshot: Snapshot, changes: Mapping[str, float | None]) -> dict[str, float]:
    """Change the pixel size of an image's path, a subfolder, or "" for all. None leaves it to the files."""
    checked = {place: None if size is None else checked_pixel_size(size) for place, size in changes.items()}
    return _changed(snapshot, snapshot.settings.pixel_sizes, checked)


def data_bars_with(snapshot: Snapshot, changes: Mapping[str, DataBar | None]) -> dict[str, DataBar]:
    """Change the rows to leave out at the top and at the bottom. None has them found in each image."""
    for place, bar in changes.items():
        for image in _images_at(snapshot, place) if bar else ():
            info = snapshot.images[image]
            if bar and (min(bar) < 0 or sum(bar) >= info.height):
                raise UserError(f"That data bar does not fit {info.path}, which is {info.height} px high.")
    return _changed(snapshot, snapshot.settings.data_bars, changes)


def _changed[Value](
    snapshot: Snapshot, values: Mapping[str, Value], changes: Mapping[str, Value | None]
) -> dict[str, Value]:
    """Apply the changes. A value for a folder replaces those that were set within it."""
    result = dict(values)
    for place, value in sorted(changes.items(), key=lambda change: len(change[0])):
        keys = {snapshot.images[image].key for image in _images_at(snapshot, place)}
        place = _tidy(place)
        inside = f"{place}/".lstrip("/")
        result = {
            own: one for own, one in result.items() if own not in keys and not f"{own}/".startswith(inside)
        }
        if value is not None:
            result[keys.pop() if place in snapshot.index_of else place] = value
    return result


def _images_at(snapshot: Snapshot, place: str) -> list[int]:
    inside = f"{_tidy(place)}/".lstrip("/")
    found = [number for number, image in enumerate(snapshot.images) if f"{image.path}/".startswith(inside)]
    if not found:
        known = ", ".join(filter(None, snapshot.evidence.partitions[:10])) or "none"
        raise UserError(f"The project has no image or subfolder called {place}. Its subfolders: {known}.")
    return found


def _tidy(place: str) -> str:
    return place.replace("\\", "/").strip("/")
