"""Finding a table's header, its separator, and what each column means."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from dsa_review.formats.readers.records import NotLabels
from dsa_review.model.errors import UserError

_LINES_SEARCHED = 50
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Lower case, without spaces or signs. Where a table has several, the earlier is taken.
_SPELLINGS = {
    "image": "imagepath filepath path image filename imagename imagefile imagefilename file img imageid",
    "labeler": "annotator labeler labeller radid annotatorname labelername annotatorid labelerid rater "
    "worker workerid user",
    "label": "classname labelname categoryname label class category defect defecttype name",
    "x1": "x1 xmin xtl minx left",
    "y1": "y1 ymin ytl miny top",
    "x2": "x2 xmax xbr maxx right",
    "y2": "y2 ymax ybr maxy bottom",
    "x": "x bboxx",
    "y": "y bboxy",
    "cx": "cx xcenter xcentre centerx centrex xc",
    "cy": "cy ycenter ycentre centery centrey yc",
    "w": "w bboxwidth boxwidth bboxw",
    "h": "h bboxheight boxheight bboxh",
    "width": "width",
    "height": "height",
    "imagewidth": "imagewidth imgwidth",
    "imageheight": "imageheight imgheight",
    "score": "score confidence conf",
}


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_line: int
    columns: dict[str, int]
    """By the keys of `_SPELLINGS`."""
    images: list[int]
    """Every column that names the image."""
    box: tuple[str, ...]
    """The four columns that hold a box."""
    image_size: tuple[str, ...]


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


def find_layout(text: str) -> Layout:
    """The header is the first line that names the most columns, so a title may stand above it."""
    found = [
        (-len(_columns(row)), line, separator, row)
        for separator in ",;\t|"
        for line, row in islice(rows_of(text[:100_000], separator), _LINES_SEARCHED)
    ]
    if not found:
        raise NotLabels("The file is empty.")
    _, line, separator, header = min(found)
    spelled = _columns(header)
    columns = {meaning: places[0] for meaning, places in spelled.items()}

    size = ("w", "h") if "w" in columns or "h" in columns else ("width", "height")
    forms = [("x1", "y1", "x2", "y2"), ("x", "y", *size), ("x1", "y1", *size), ("cx", "cy", *size)]
    has_far_corner = "x2" in columns or "y2" in columns  # Beside corners, `width` is the image's.
    box = forms[0] if has_far_corner else max(forms, key=lambda form: sum(name in columns for name in form))
    if missing := [name for name in ("image", "label", *box) if name not in columns]:
        has = ", ".join(filter(None, (cell.strip()[:30] for cell in header[:15])))
        raise (UserError if len(columns) > 2 else NotLabels)(
            f"The table has no column for {', '.join(missing)}. It needs image, label, and x1, y1, x2, y2 "
            f"or x, y, w, h; its header is: {has}."
        )
    for name in ("image", "labeler", "label", *box):
        names = [_plain(header[place]) for place in spelled.get(name, ())]
        if len(names) > 1 and names[0] == names[1]:
            raise UserError(f"The table has two columns named {header[columns[name]].strip()}. Remove one.")
    sizes = [("imagewidth", "imageheight"), ("width", "height")]
    image_size = next((pair for pair in sizes if all(n in columns and n not in box for n in pair)), ())
    return Layout(separator, header, line, columns, spelled["image"], box, image_size)


def _plain(cell: str) -> str:
    """`X min (px)` is `xmin`."""
    return re.sub(r"[(\[](px|pixels?)[)\]]|[\W_]", "", cell.lower())


def _columns(row: list[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, cell in enumerate(row):
        places.setdefault(_plain(cell), []).append(place)
    return {
        meaning: found
        for meaning, spellings in _SPELLINGS.items()
        if (found := [place for spelling in spellings.split() for place in places.get(spelling, ())])
    }
