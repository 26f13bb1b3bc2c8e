"""Finding a table's header, its separator, and what each column means."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from dsa_review.formats.readers.records import LabelFile, NotLabels
from dsa_review.model.errors import UserError

_LINES_SEARCHED = 50
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_IMAGE_NAME = re.compile(r"\.(png|jpe?g|bmp|tiff?)(:|$)", re.IGNORECASE)
# Lower case, without spaces or signs. Where a table has several, the earlier is taken.
_SPELLINGS = {
    "image": "imagepath filepath path image filename imagename imagefile imagefilename file img imageid",
    "labeler": "annotator labeler labeller radid annotatorname labelername annotatorid labelerid rater "
    "worker workerid user",
    "class": "classname labelname categoryname label class category defect defecttype "
    "defectclass defectname objectclass name",
    "x1": "x1 xmin xtl minx left",
    "y1": "y1 ymin ytl miny top",
    "x2": "x2 xmax xbr maxx right",
    "y2": "y2 ymax ybr maxy bottom",
    "bx": "bx",
    "by": "by",
    "x": "x bboxx",
    "y": "y bboxy",
    "cx": "cx xcenter xcentre centerx centrex xc",
    "cy": "cy ycenter ycentre centery centrey yc",
    "w": "w bboxwidth boxwidth bboxw",
    "h": "h bboxheight boxheight bboxh",
    "width": "width",
    "height": "height",
    "image-width": "imagewidth imgwidth",
    "image-height": "imageheight imgheight",
    "rotation": "rotation",
    "score": "score confidence conf",
}
_ROLE_OF = {"bx": "x1", "by": "y1", "x": "x1", "y": "y1", "width": "w", "height": "h"}


@dataclass(frozen=True)
class TableLayout:
    """Where a table's header is, and which column holds what."""

    separator: str
    header: list[str]
    header_line: int
    titles: list[str]
    """The header's cells, made distinct and not empty, as the user names them."""
    columns: dict[str, int]
    """By role."""
    images: list[int]
    """Every column that names the image. Without any, the file is named after its image."""
    box: tuple[str, ...]
    """The four roles that hold a box."""
    from_imagej: bool


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)), delimiter=separator, skipinitialspace=True
    )
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise UserError(f"The table is damaged at line {reader.line_num} ({error}).") from error


def is_class_header(title: str) -> bool:
    return _plain(title) in [*_SPELLINGS["class"].split(), "type"]


def find_layout(text: str, file: LabelFile) -> TableLayout:
    """Also notes each column's role in `file.roles`, even if the table then cannot be read."""
    separator, line, header, below = _header(text, file.columns)
    titles = _titles(header)
    spelled = _spelled(titles, file.columns)
    chosen = {file.columns[title] for title in titles if title in file.columns}
    from_imagej = _read_as_imagej(titles, below, spelled, file.columns)
    box = _box_form(spelled, chosen)
    columns = {_ROLE_OF.get(name, name): spelled[name][0] for name in box if name in spelled}
    for role, other in (("image-width", "width"), ("image-height", "height")):
        if places := spelled.get(role) or (other not in box and spelled.get(other)):
            columns[role] = places[0]
    columns |= {
        role: spelled[role][0] for role in ("class", "labeler", "rotation", "score") if role in spelled
    }
    images = spelled.get("image", [])

    roles = {place: role for role, place in columns.items()} | dict.fromkeys(images, "image")
    missing = [name for name in box if name not in spelled]
    missing[:0] = ["label"] if "class" not in columns and not from_imagej else []
    missing[:0] = ["image"] if not images and not file.index.find([file.place]).fits else []
    if len(titles) > 4:
        file.roles |= {title: roles.get(place, "ignore") for place, title in enumerate(titles)}
    if missing:
        raise (UserError if len(spelled) > 2 else NotLabels)(_lacking(header, missing, from_imagej))
    for name in ("image", "labeler", "class", *box):
        names = [_plain(header[place]) for place in spelled.get(name, ())]
        if len(names) > 1 and names[0] == names[1] and name not in chosen:
            raise UserError(f"The table has two columns named {titles[spelled[name][0]]}. Remove one.")
    box = tuple(_ROLE_OF.get(name, name) for name in box)
    return TableLayout(separator, header, line, titles, columns, images, box, from_imagej)


def _header(text: str, chosen: Mapping[str, str]) -> tuple[str, int, list[str], list[list[str]]]:
    """The separator, the header's line, its cells and the first rows below it.

    The header is the first line that names the most columns, so a title may stand above it.
    """
    rows = {mark: list(islice(rows_of(text[:100_000], mark), _LINES_SEARCHED)) for mark in ",;\t|"}
    found = [
        (-len(_spelled(_titles(row), chosen)), -min(sum(map(bool, row)), 5), line, separator, row)
        for separator, own in rows.items()
        for line, row in own
    ]
    if not found:
        raise NotLabels("The file is empty.")
    *_, line, separator, header = min(found)
    return separator, line, header, [row for number, row in rows[separator] if number > line]


def _titles(header: list[str]) -> list[str]:
    titles: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        title = " ".join(cell.split()) or f"column {number}"
        titles[f"{title} (column {number})" if title in titles else title] = None
    return list(titles)


def _plain(cell: str) -> str:
    """`X min (px)` is `xmin`."""
    return re.sub(r"[(\[](px|pixels?|column \d+)[)\]]|[\W_]", "", cell.lower())


def _spelled(titles: list[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The columns that could hold each meaning. A chosen column takes the place of those with its role."""
    places: dict[str, list[int]] = {}
    given: dict[str, list[int]] = {}
    for place, title in enumerate(titles):
        if title not in chosen:
            places.setdefault(_plain(title), []).append(place)
        elif chosen[title] != "ignore":
            given.setdefault(chosen[title], []).append(place)
    return {
        meaning: found
        for meaning, spellings in _SPELLINGS.items()
        if (found := [place for spelling in spellings.split() for place in places.get(spelling, ())])
    } | given


def _read_as_imagej(
    titles: list[str], rows: list[list[str]], spelled: dict[str, list[int]], chosen: Mapping[str, str]
) -> bool:
    """Move the columns of file names to `image`, and return whether this is ImageJ's Results table.

    There `Label` is the image, `BX` and `BY` are the corner, and `X` and `Y` the centroid.
    """
    measured = "bx" in spelled or {"Area", "X", "Y", "Width", "Height"} <= {*titles}
    from_imagej = measured and ("BX" in titles or titles[0] == "column 1")
    has_image = "image" in spelled
    for place, title in enumerate(titles):
        cells = [row[place].strip() for row in rows if place < len(row) and row[place].strip()]
        is_label = title == "Label"
        if title in chosen or (has_image and not is_label):
            continue
        if (cells and all(map(_IMAGE_NAME.search, cells))) or (is_label and from_imagej and not has_image):
            from_imagej |= is_label and measured
            spelled.setdefault("image", []).append(place)
            if not (classes := [other for other in spelled.pop("class", ()) if other != place]):
                continue
            spelled["class"] = classes
    if from_imagej:
        for corner, centre in (("x", "cx"), ("y", "cy")):
            if corner in spelled:
                spelled.setdefault(centre, spelled.pop(corner))
    return from_imagej


def _box_form(spelled: dict[str, list[int]], chosen: set[str]) -> tuple[str, ...]:
    """The four meanings that hold the box: as far as possible chosen ones, and then ones that are there."""
    size = ("w" if "w" in spelled else "width", "h" if "h" in spelled else "height")
    places = [("x1", "y1"), ("bx", "by"), ("cx", "cy"), ("x", "y")]
    forms = [(*place, *size) for place in places]
    if "x2" in spelled or "y2" in spelled:  # Beside corners, `width` is the image's.
        forms = [("x1", "y1", "x2", "y2"), *(form for form in forms if chosen.intersection(form[2:]))]
    elif not any(name in spelled for form in forms for name in form):
        return "x1", "y1", "x2", "y2"
    return max(forms, key=lambda form: (len(chosen.intersection(form)), len(spelled.keys() & form)))


def _lacking(header: list[str], missing: list[str], from_imagej: bool) -> str:
    if {"annotation_id", "lead_time"} <= {*header}:
        return 'This is Label Studio\'s "CSV". Export as "JSON" instead.'
    if from_imagej or {"Area", "Mean"} <= {*header}:
        return (
            'These ImageJ results lack the image or the box. In Set Measurements, tick "Bounding rectangle" '
            'and "Display label", and measure again.'
        )
    has = ", ".join(filter(None, (cell.strip()[:30] for cell in header[:15])))
    return (
        f"The table has no column for {', '.join(missing)}. It needs image, label, and x1, y1, x2, y2 "
        f"or x, y, w, h; its header is: {has}. Say what each column holds (--column HEADER=ROLE)."
    )
