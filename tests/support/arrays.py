"""Plain pictures of hole arrays, drawn independently of the demo's simulator."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from dsa_review.consensus.settings import Settings
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import read_image_folder
from tests.support.builders import CLASSES, labeler

SURFACE, FLOOR = 130, 50


def lattice_points(pitch=20.0, fold=6, size=360, angle=0.3):
    """Return the (N, 2) sites in and just around a square frame."""
    reach = int(size / pitch) + 2
    column, row = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1)
    points = (column + 0.3 + (row + 0.2) * np.exp(2j * np.pi / fold)) * pitch * np.exp(1j * angle)
    xy = np.column_stack([points.real, points.imag])
    return xy[(np.abs(xy) < size / 2 + pitch / 2).all(axis=1)] + size / 2


def drawn_array(xy, diameter, size=360, noise=8, rim=0):
    """Draw a dark hole at each site. `diameter` is one for all, or one for each, and 0 closes a site."""
    fine = 4 if size <= 500 else 1
    picture = np.full((size * fine,) * 2, SURFACE, np.uint8)
    for grey, extra in (SURFACE + rim, 2), (FLOOR, 0):
        for centre, width in zip(xy, np.broadcast_to(diameter, len(xy)), strict=True):
            if width:
                where = np.rint((centre * fine - 0.5) * 16).astype(int).tolist()
                cv2.circle(picture, where, round((width / 2 + extra) * fine * 16), grey, cv2.FILLED, shift=4)
    picture = cv2.GaussianBlur(cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    return (picture + np.random.default_rng(0).normal(0, noise, picture.shape)).clip(0, 255).astype(np.uint8)


def site_errors(found, xy, pitch):
    """Count the true sites that were missed and the sites that were invented, a pitch inside the field."""
    box = np.array(found.field_box)
    inner = xy[((xy > box[:2] + pitch) & (xy < box[2:] - pitch)).all(axis=1)]
    missed = cKDTree(found.xy).query(inner)[0] > pitch / 3
    invented = cKDTree(xy).query(found.xy[found.inside(pitch)])[0] > pitch / 3
    return int(missed.sum()), int(invented.sum())


def nearest_sites(found, xy):
    return cKDTree(found.xy).query(xy)[1]


def _sites_at(x, y, count=1):
    return _SITES[np.hypot(*(_SITES - (x, y)).T).argsort()[:count]]


_SITES = lattice_points()
PATCH, SHUT, PINCHED, OPEN_HOLE = (
    _sites_at(100, 100, 7),
    _sites_at(260, 90),
    _sites_at(90, 250),
    _sites_at(250, 250),
)


def site_box(sites, side):
    return (*(sites.min(axis=0) - side / 2).tolist(), *(sites.max(axis=0) + side / 2).tolist())


def array_project(folder, drawn=None, **settings):
    """Make a project of two images of pitch 20, each with a `PATCH`, a `SHUT` and a half open `PINCHED` hole.

    `drawn` maps each labeler to (class, sites, side) for the boxes on the first image.
    """
    diameter = np.full(len(_SITES), 11.0)
    diameter[cKDTree(_SITES).query(np.vstack([PATCH, SHUT]))[1]] = 0
    diameter[cKDTree(_SITES).query(PINCHED)[1]] = 5.5
    paths = "lot/a/1.png", "lot/b/2.png"
    for noise, path in enumerate(paths, 4):
        (file := folder / "images" / path).parent.mkdir(parents=True)
        file.write_bytes(cv2.imencode(".png", drawn_array(_SITES, diameter, noise=noise))[1].tobytes())
    drawn = drawn or {"A": [("CP", PATCH, 22), ("MH", SHUT, 22), ("PCH", PINCHED, 22)]}
    labelers = [
        labeler(name, [(label, site_box(sites, side), paths[0]) for label, sites, side in rows], paths)
        for name, rows in drawn.items()
    ]
    images = read_image_folder(folder / "images")
    return create_project(folder / "project", images, labelers, Settings(classes=CLASSES, **settings))
