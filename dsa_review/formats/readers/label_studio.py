"""Label Studio's JSON export, which holds the work of several labelers."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_text, parse
from dsa_review.formats.readers.matching import without_suffix
from dsa_review.formats.readers.records import ImageRecord, LabelFile, Shape, size_of

_AREAS = ("rectangle", "polygon", "ellipse", "brush")
_PLACES = {"x", "points", "vertices", "rle", "imageDataURL"}
"""A result of any other kind that has one of these marks a place, and is no mere tag."""
_CLASS_TAGS = ("labels", "choices")


class _Person(msgspec.Struct):
    id: Name = None
    email: Name = None
    username: Name = None


class _Result(msgspec.Struct):
    type: str = ""
    id: Name = None
    value: dict[str, Any] = {}
    original_width: Any = 0
    original_height: Any = 0


class _Annotation(msgspec.Struct):
    id: int | str | None = None
    completed_by: _Person | Name = None
    was_cancelled: bool | None = False
    updated_at: Name = None
    result: list[Raw] | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any] = {}
    file_upload: Name = None
    annotations: list[_Annotation] | None = None
    completions: list[_Annotation] | None = None


class _Geometry(msgspec.Struct):
    """In percent of the image's width or height."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = msgspec.field(default=None, name="radiusX")
    radius_y: float | None = msgspec.field(default=None, name="radiusY")
    rotation: float | None = None
    points: list[tuple[float, float]] = []
    rle: list[int] = []


def read(tasks: list[Raw], file: LabelFile) -> list[ImageRecord]:
    file.format, file.in_fractions = "Label Studio", True
    # A task may be listed twice, so submissions are gathered over the whole file.
    submissions: dict[tuple[tuple[str, ...], str], list[_Annotation]] = {}
    for done, raw in enumerate(tasks):
        file.step(done, len(tasks))
        task = parse(raw, _Task)
        references = tuple(_references(task))
        for annotation in task.annotations or task.completions or ():
            if not annotation.was_cancelled:
                own = submissions.setdefault((references, _person(annotation.completed_by)), [])
                if annotation not in own[-10:]:
                    own.append(annotation)
    records = []
    for done, ((references, person), annotations) in enumerate(submissions.items()):
        file.step(done, len(submissions))
        record = file.record(references, person)
        latest = max(annotations, key=lambda own: (as_text(own.updated_at), as_text(own.id).zfill(20)))
        if len(annotations) > 1:
            record.notices += (f"The labeler submitted it {len(annotations)} times. The last counts.",)
        _add_results(latest.result or [], record)
        records.append(record)
    return records


def _person(who: _Person | Name) -> str:
    return as_text(who.email or who.username or who.id) if isinstance(who, _Person) else as_text(who)


def _references(task: _Task) -> list[str]:
    texts = {key: value for key, value in sorted(task.data.items()) if isinstance(value, str)}
    links = [texts[key] for key in ("image", "img") if key in texts]
    paths = [_path_in(link) for link in links or texts.values()]
    if not links:  # The key is the project's own choice, so go by what looks like an image.
        paths = [path for path in paths if without_suffix(path) != path] or paths[:1]
    return list(dict.fromkeys([*paths, *links, as_text(task.file_upload)]))


def _path_in(link: str) -> str:
    path, _, query = link.partition("?")
    return unquote(query[2:].partition("&")[0] if query.startswith("d=") else path)


def _add_results(raws: list[Raw], record: ImageRecord) -> None:
    results = []
    for position, raw in enumerate(raws, 1):
        try:
            results.append(parse(raw, _Result))
        except ValueError as error:
            record.reject(f"result {position}: {error}")
    # A plain `rectangle` gets its class from another result with the same id.
    tags = {result.id: result.value.get(result.type) for result in results if result.type in _CLASS_TAGS}
    areas = {result.id for result in results if result.type.startswith(_AREAS) and result.id is not None}
    for result in results:
        if not result.type.startswith(_AREAS):
            if result.id not in areas and not _PLACES.isdisjoint(result.value):
                record.marks += 1
            else:
                record.tags += result.id not in areas
            continue
        record.declared_size = size_of(result.original_width, result.original_height)
        try:
            names = result.value.get(result.type) or (tags.get(result.id) if result.id in areas else None)
            labels = msgspec.convert(names or [None], list[Name])
            geometry = msgspec.convert(result.value, _Geometry, strict=False)
            if result.type.startswith("brush"):
                box, envelope = _brushed(geometry.rle, record), True
            else:
                box, envelope = _box(result.type, geometry, record.width / 100, record.height / 100)
        except ValueError as error:
            record.reject(f"region {as_text(result.id)}: {error}")
            continue
        if len(labels) > 1:
            record.notices += (f"Region {as_text(result.id)} has several classes. The first counts.",)
        record.add(as_text(labels[0]), box, envelope=envelope)


def _brushed(rle: list[int], record: ImageRecord) -> Shape:
    """The envelope of a brush mask, which has the size that the labeler saw."""
    width, height = map(
        int, record.declared_size if all(record.declared_size) else (record.width, record.height)
    )
    xs, ys = [], []
    for first, last in _opaque_runs(bytes(rle), 4 * width * height):
        (top, left), (bottom, right) = divmod(first, width), divmod(last, width)
        xs += [left, right + 1] if top == bottom else [0, width]
        ys += [top, bottom + 1]
    x1, y1, x2, y2 = shapes.around_points(xs or [0], ys or [0])
    across, down = record.width / width, record.height / height
    return x1 * across, y1 * down, x2 * across, y2 * down


def _opaque_runs(packed: bytes, expected: int) -> Iterator[tuple[int, int]]:
    """The first and last pixel of each painted run. The mask is RGBA values, run-length coded bit by bit."""
    bits, place = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal place
        place += count
        if place > len(bits):
            raise ValueError("its mask is cut short")
        return int(bits[place - count : place], 2)

    if take(32) != expected:
        raise ValueError("its mask does not have the image's size")
    value_bits, length_bits, done = take(5) + 1, [take(4) + 1 for _ in range(4)], 0
    while done < expected:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for span in [length] if repeats else [1] * length:
            if take(value_bits) and (done + span) // 4 > done // 4:  # It holds an alpha value.
                yield done // 4, (done + span) // 4 - 1
            done += span


def _box(kind: str, shape: _Geometry, across: float, down: float) -> tuple[Shape, bool]:
    """In pixels, and whether it is an envelope."""
    if kind.startswith("polygon"):
        xs, ys = [x * across for x, _ in shape.points], [y * down for _, y in shape.points]
        return shapes.around_polygon(xs, ys), True
    is_ellipse, angle = kind.startswith("ellipse"), (shape.rotation or 0) % 360
    width, height = (shape.radius_x, shape.radius_y) if is_ellipse else (shape.width, shape.height)
    if shape.x is None or shape.y is None or width is None or height is None:
        raise ValueError("a coordinate is missing")
    x, y, width, height = shape.x * across, shape.y * down, width * across, height * down
    if is_ellipse:
        return shapes.around_ellipse(x, y, width, height, angle), True
    box = x, y, x + width, y + height
    return (shapes.around_turned_box(box, angle, (x, y)), True) if angle else (box, False)
