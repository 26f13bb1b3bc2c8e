import numpy as np
import pytest
import tifffile

from dsa_review.formats.microscope import read_microscope_data

PIXELS = np.random.default_rng(0).integers(0, 256, (100, 2048), np.uint8)
TESCAN = "[MAIN]\r\nImageStripSize=12\r\nPixelSizeX=12.344e-9\r\nPixelSizeY=12.344e-9\r\n"
JEOL = "$CM_FORMAT JEOL/EO\n$CM_FULL_SIZE 2048 90\n$$SM_MICRON_BAR 50\n$$SM_MICRON_MARKER {}\n"


def tag(code, text):
    return {"extratags": [(code, "s", 0, text.encode("cp1252"), True)]}


def imagej(unit):
    return {"imagej": True, "resolution": (400, 400), "metadata": {"unit": unit}}


def read(file):
    stated = read_microscope_data(file)
    return stated.pixel_nm, stated.field_rows(PIXELS)[1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            tag(
                34118,
                "0\r\nAP_PIXEL_SIZE\r\nSize = 1.8 nm\r\nAP_IMAGE_PIXEL_SIZE\r\nSize = 900 pm\r\n",
            ),
            (0.9, 100),
        ),
        (tag(34118, "0\r\nAP_PIXEL_SIZE\r\nPixel Size = 1.8 µm\r\n"), (900, 100)),
        (tag(34682, "[Scan]\r\nPixelWidth=2.5e-009\r\n[PrivateFei]\r\nDatabarHeight=9\r\n"), (2.5, 91)),
        (tag(34682, "[Scan]\r\nDwelltime=1e-6\r\n[PrivateFei]\r\nDatabarHeight=9\r\n"), (None, 91)),
        (tag(34682, "[Scan]\r\nPixelWidth=wide\r\n"), (None, 100)),
        ({"extratags": [(50431, "B", len(TESCAN), TESCAN.encode(), True)]}, (12.344, 88)),
        (imagej("micron"), (2.5, 100)),
        (imagej("\\u00B5m"), (2.5, 100)),
        (imagej("inch"), (None, 100)),
        ({"resolution": (96, 96)}, (None, 100)),
    ],
)
def test_tags(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **options)
    assert read(tmp_path / "a.tif") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.b-png.hdr", TESCAN.encode(), (12.344, 88)),
        ("a.b.txt", JEOL.format("1um").encode(), (20, 90)),
        ("a.b.txt", JEOL.format("1µm").encode(), (20, 90)),
        ("a.b.txt", JEOL.format("100nm").encode(), (2, 90)),
        ("a.b.txt", "[SemImageFile]\r\nPixelSize=2.5\r\n".encode("utf-16"), (2.5, 100)),
        ("a.b.txt", b"0 0.5 0.5 0.1 0.1\n", (None, 100)),
        ("a.b.txt", b"PixelSize=1.2.3\n", (None, 100)),
    ],
)
def test_files_beside_the_image(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / "a.b.png") == pytest.approx(expected)
