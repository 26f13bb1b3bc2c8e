import cv2
import numpy as np
import pytest

from dsa_review.formats.copies import copy_groups, fingerprint, same_pictures
from dsa_review.formats.pixels import decode, read_pixels
from dsa_review.model.images import ImageInfo
from tests.support.shared_data import shared


def info(pixels):
    pixels = np.ascontiguousarray(pixels)
    return ImageInfo("x", pixels.shape[1], pixels.shape[0], fingerprint=fingerprint(pixels))


def field(seed, pitch=24, noise=8, contrast=80, missing=(0.5, 0.5)):
    """Every field has the same lattice phase, shading, data bar and, unless told otherwise, defect."""
    picture = np.zeros((480, 512), np.float32)
    for row, y in enumerate(np.arange(0, 480, pitch * 0.866)):
        for x in np.arange(row % 2 * pitch / 2, 512, pitch):
            if np.hypot(x - 512 * missing[0], y - 480 * missing[1]) > pitch:
                cv2.circle(picture, (round(x), round(y)), round(pitch * 0.3), -contrast, -1)
    picture = cv2.GaussianBlur(picture, (0, 0), 1) + np.linspace(120, 150, 512)
    picture = (picture + np.random.default_rng(seed).normal(0, noise, picture.shape)).clip(0, 255)
    picture = picture.astype(np.uint8)
    picture[420:] = 0
    return cv2.putText(picture, "EHT 1.00 kV  200 nm", (10, 460), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)


def saved(pixels, suffix, *options):
    return decode(cv2.imencode(suffix, pixels, options)[1].tobytes())


def resaves(pixels):
    return [
        saved(pixels, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 95),
        saved(pixels, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 70),
        saved(pixels.astype(np.uint16) * 13 + 500, ".png"),
        ((pixels - pixels.mean()) * 1.6 + 128).clip(0, 255).astype(np.uint8),
        (255 * (pixels / 255) ** 0.6).astype(np.uint8),
    ]


def other_poses(pixels):
    half = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    turned = [np.rot90(pixels, turns) for turns in (1, 2, 3)]
    return [pixels[::-1], pixels[:, ::-1], *turned, half[::-1], cv2.resize(pixels, (640, 640))]


def assert_only_copies_are_found(originals):
    old = [info(pixels) for pixels in originals]
    same, posed = ([info(copy) for copy in make(originals[1])] for make in (resaves, other_poses))
    assert sorted(same_pictures(old, same + posed)) == [(1, index) for index in range(len(same))]
    assert copy_groups(old + same + posed).tolist() == [*range(len(old)), *[1] * len(same + posed)]


@pytest.mark.parametrize("look", [{}, {"pitch": 10}, {"pitch": 50}, {"contrast": 0}])
def test_copies_are_found_among_other_fields_of_one_pattern(look):
    assert_only_copies_are_found([field(seed, **look) for seed in range(4)])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sem-contacts", "sem-hexagonal", "blood-cells/images"])
def test_copies_of_real_images_are_found(name):
    files = sorted(file for file in shared(name).iterdir() if file.suffix)
    assert_only_copies_are_found([read_pixels(file) for file in files[:7]])


@pytest.mark.parametrize("noise", [0, 8])
def test_drawings_that_differ_only_in_a_defect_are_no_copies(noise):
    images = [info(field(0, noise=noise, missing=(x, 0.1))) for x in (0.1, 0.3, 0.9)]
    assert copy_groups(images).tolist() == [0, 1, 2]


def test_nearly_blank_images_are_copies_only_if_equal():
    blanks = np.full((5, 100, 100), 128, np.uint8)
    blanks[1, 0, 0], blanks[2, 50, 50], blanks[3, 50, 50] = 0, 0, 9
    assert copy_groups([info(blank) for blank in blanks]).tolist() == [0, 1, 2, 3, 0]


def test_the_closest_pair_comes_first_and_equal_files_need_no_fingerprint():
    picture = field(0)
    new = [info(resaves(picture)[1]), info(picture), ImageInfo("y", 9, 9, "abc"), ImageInfo("z", 9, 9)]
    old = [info(picture), ImageInfo("x", 9, 9, "abc"), ImageInfo("w", 9, 9)]
    assert same_pictures(old, new) == [(1, 2), (0, 1), (0, 0)]
    assert (same_pictures([], new), copy_groups([]).tolist()) == ([], [])


@pytest.mark.slow
def test_copies_are_found_among_tens_of_thousands():
    rng = np.random.default_rng(0)
    prints = rng.integers(0, 256, (33_900, 264), np.uint8)
    prints[-100:, 8:136] = prints[:100, 8:136] ^ np.packbits(rng.random((100, 1024)) < 0.1, axis=1)
    groups = copy_groups([ImageInfo("x", 9, 9, fingerprint=row.tobytes()) for row in prints])
    assert groups.tolist() == [*range(33_800), *range(100)]


def test_roboflows_copies_of_one_source_are_grouped_by_name():
    paths = [
        f"train/a_png.rf.{'0' * 32}.jpg",
        f"train/b_png.rf.{'1' * 32}.jpg",
        f"test/a_png.rf.{'2' * 32}.jpg",
    ]
    assert copy_groups([ImageInfo(path, 9, 9) for path in paths]).tolist() == [0, 1, 0]
