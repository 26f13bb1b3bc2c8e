import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from msgspec.structs import replace
from PIL import Image, ImageOps, PngImagePlugin

from dsa_review.formats import image_folder
from dsa_review.formats.copies import copy_groups
from dsa_review.formats.export import write_dataset
from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.pixels import read_pixels, read_values
from dsa_review.model.errors import UserError
from tests.formats.samples import dataset_in, exif, noise, save, write
from tests.support.shared_data import shared

TALL = (300, 400)

# pytest undoes the filter that the product sets.
pytestmark = pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin", "ignore:::PIL.Image")


def pictures(root, known=()):
    """The paths that share each picture."""
    images, problems = scan_images(root, known)
    assert not [problem for problem in problems if problem.kind == "rejected"]
    groups = {}
    for image, group in zip(images, copy_groups(images), strict=True):
        groups.setdefault(group, []).append(image.path)
    return sorted(groups.values())


def test_what_counts_as_an_image(tmp_path):
    wanted = ["A.PNG", "b c/d.Jpeg", "b c/e.bmp", "runs/r.png", "w_0.5um.tif", "晶圆/é.TIFF"]
    for name in (*wanted, ".hidden.png", ".cache/x.png", "__MACOSX/x.png", "p/runs/one/curve.png"):
        save(tmp_path / name, noise())
    for name in ("Thumbs.db", "notes.txt", "._A.png", "p/project.dsareview"):
        write(tmp_path / name, "x")
    write_dataset(dataset_in(tmp_path), tmp_path / "exports" / "final", "yolo")
    images, problems = scan_images(tmp_path)
    assert ([image.path for image in images], problems) == (wanted, [])
    assert {(image.width, image.height) for image in images} == {(64, 48)}


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_links_are_followed_but_not_in_circles(tmp_path):
    save(tmp_path / "elsewhere" / "a.png", noise())
    root = tmp_path / "images"
    root.mkdir()
    for name, target in (("linked", tmp_path / "elsewhere"), ("loop", root), ("gone.png", tmp_path / "no")):
        (root / name).symlink_to(target)
    images, problems = scan_images(root)
    assert ([image.path for image in images], [p.image for p in problems]) == (["linked/a.png"], ["gone.png"])


@pytest.mark.parametrize("name", ["x.png", "x.jpg", "x.bmp", "x.tif", "lzw.tif"])
@pytest.mark.parametrize("share", [0, 0.001, 0.6, 0.97])
def test_a_file_cut_short_is_a_problem_and_not_listed(tmp_path, capfd, name, share):
    options = {"compression": "tiff_lzw"} if name == "lzw.tif" else {}
    data = save(tmp_path / name, noise(shape=TALL), **options).read_bytes()
    write(tmp_path / name, data[: int(len(data) * share)])
    images, (problem,) = scan_images(tmp_path)
    assert (images, problem.image, problem.kind) == ([], name, "rejected")
    with pytest.raises(UserError, match=name):
        read_pixels(tmp_path / name)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("rows", [30, 50, 70, 90, 6000])
def test_one_wrong_bit_in_any_chunk_of_a_png_is_a_problem(tmp_path, rows):
    whole = cv2.imencode(".png", noise(shape=(rows, 400)))[1].tobytes()
    write(tmp_path / "whole.png", whole)
    for place in np.linspace(100, len(whole) - 20, 9, dtype=int):
        write(tmp_path / f"{place}.png", whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    assert [image.path for image in scan_images(tmp_path)[0]] == ["whole.png"]


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    data = save(tmp_path / "x.png", noise()).read_bytes()
    header = b"IHDR" + struct.pack(">II", 13_000, 13_000) + data[24:29]
    write(tmp_path / "x.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "150 million pixels" in scan_images(tmp_path)[1][0].message
    with pytest.raises(UserError, match="150 million pixels"):
        read_pixels(tmp_path / "x.png")


def test_missing_things_are_named(tmp_path):
    with pytest.raises(UserError, match=r"gone\.png"):
        read_pixels(tmp_path / "gone.png")
    with pytest.raises(UserError, match="gone"):
        scan_images(tmp_path / "gone")


def test_known_images_are_read_again_only_when_changed(tmp_path, monkeypatch):
    known = dataset_in(tmp_path, ["a.png", "b.png", "c.png"]).images
    save(tmp_path / "b.png", noise(9, (20, 30)))
    (tmp_path / "c.png").unlink()
    read, real = [], image_folder.read_file
    monkeypatch.setattr(image_folder, "read_file", lambda path, limit: read.append(path) or real(path, limit))
    (a, b), _ = scan_images(tmp_path, known)
    assert (a, b.width, read) == (known[0], 30, [str(tmp_path / "b.png")])


def test_one_picture_in_every_lossless_form(tmp_path):
    original = Image.open(save(tmp_path / "0.jpg", noise(shape=TALL)))
    grey = np.asarray(original)
    data = (tmp_path / "0.jpg").read_bytes()
    write(tmp_path / "comment.jpg", data[:2] + b"\xff\xfe\x00\x04hi" + data[2:])
    save(tmp_path / "progressive.jpg", noise(shape=TALL), progressive=True)
    note = PngImagePlugin.PngInfo()
    note.add_text("by", "someone")
    save(tmp_path / "note.png", grey, pnginfo=note, compress_level=1)
    save(tmp_path / "rgb.png", original.convert("RGB"))
    save(tmp_path / "rgba.png", original.convert("RGBA"))
    save(tmp_path / "palette.png", original.convert("P"))
    save(tmp_path / "deep.png", grey.astype(np.uint16) * 257)
    save(tmp_path / "x.bmp", grey)
    save(tmp_path / "raw.tif", grey)
    save(tmp_path / "lzw.tif", grey, compression="tiff_lzw")
    save(tmp_path / "strips.tif", grey, compression="tiff_adobe_deflate", strip_size=2000)
    save(tmp_path / "turned.png", grey[::-1, ::-1], exif=exif(3))
    write(tmp_path / "opencv.png", cv2.imencode(".png", grey)[1].tobytes())
    same = sorted(path.name for path in tmp_path.iterdir())
    other = grey.copy()
    other[-20:, -20:] = 0
    save(tmp_path / "z.png", other)
    assert pictures(tmp_path) == [same, ["z.png"]]


def test_a_colour_jpeg_and_its_lossless_copy_are_one_picture(tmp_path):
    for subsampling in (0, 2):
        file = save(tmp_path / f"{subsampling}.jpg", noise(subsampling, (*TALL, 3)), subsampling=subsampling)
        save(file.with_suffix(".tif"), np.asarray(Image.open(file)), compression="tiff_lzw")
    assert pictures(tmp_path) == [["0.jpg", "0.tif"], ["2.jpg", "2.tif"]]


def test_a_copy_added_later_joins_its_picture(tmp_path):
    save(tmp_path / "a.jpg", noise(1, (*TALL, 3)))
    save(tmp_path / "b.jpg", noise(2, (*TALL, 3)))
    known = scan_images(tmp_path)[0]
    save(tmp_path / "c.png", Image.open(tmp_path / "a.jpg"))
    assert pictures(tmp_path, known) == [["a.jpg", "c.png"], ["b.jpg"]]
    known = [image for image in scan_images(tmp_path, known)[0] if image.path != "c.png"]
    (tmp_path / "c.png").unlink()
    write(tmp_path / "d.jpg", (tmp_path / "a.jpg").read_bytes())
    assert pictures(tmp_path, known) == [["a.jpg", "d.jpg"], ["b.jpg"]]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_orientation_is_applied_and_reported(tmp_path, suffix, orientation):
    file = save(tmp_path / f"x.{suffix}", noise(), exif=exif(orientation))
    stored = Image.open(save(tmp_path / ".plain" / file.name, noise())).copy()
    stored.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(stored))
    (image,), (problem,) = scan_images(tmp_path)
    assert scan_images(tmp_path, [image]) == ([image], [problem])
    assert np.array_equal(read_pixels(file), expected)
    assert ((image.height, image.width), image.plain) == (expected.shape, False)
    assert f"orientation {orientation}" in problem.message


def test_colour_is_bgr_and_palettes_and_pages_are_resolved(tmp_path):
    colour, grey = noise(shape=(48, 64, 3)), noise()
    assert np.array_equal(read_pixels(save(tmp_path / "c.png", colour)), colour[..., ::-1])
    palette = Image.fromarray(grey).convert("P")
    palette.putpalette([255 - level for level in range(256) for _ in range(3)])
    assert np.array_equal(read_pixels(save(tmp_path / "p.tif", palette)), 255 - grey)
    pages = save(tmp_path / "m.tif", grey, save_all=True, append_images=[Image.fromarray(noise(1))])
    assert np.array_equal(read_pixels(pages), grey)
    assert [image.plain for image in scan_images(tmp_path)[0]] == [True, False, False]


def test_odd_tiffs_read_quietly(tmp_path, capfd):
    grey = noise(shape=TALL)
    tagged = save(
        tmp_path / "tagged.tif", grey, compression="tiff_lzw", tiffinfo={34118: "vendor", 50431: b"x"}
    )
    short = save(tmp_path / "short palette.tif", Image.fromarray(grey).convert("P"))
    levels = np.tile(np.arange(256, dtype="<u2"), 3)
    assert (levels * 257).tobytes() in short.read_bytes()
    write(short, short.read_bytes().replace((levels * 257).tobytes(), levels.tobytes()))
    negative = save(tmp_path / "white is zero.tif", (255 - grey).astype(np.uint16) * 257)
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    write(negative, negative.read_bytes().replace(black_is_zero, black_is_zero[:-2] + bytes(2), 1))
    for file in (tagged, short, negative):
        assert np.array_equal(read_pixels(file), grey), file.name
    assert (len(scan_images(tmp_path)[0]), capfd.readouterr().err) == (3, "")


def with_bar(micrograph, background, text):
    bar = np.full((40, micrograph.shape[1]), background, micrograph.dtype)
    bar[10:30, ::7] = text
    return np.vstack([micrograph, bar])


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(("background", "text"), [(65535, 0), (0, 65535), (43690, 65535), (60000, 60000)])
def test_a_data_bar_does_not_spoil_the_conversion(tmp_path, bits, background, text):
    micrograph = noise(0, TALL, 2**bits // 2, np.uint16) + 2**bits // 8
    bare = read_pixels(save(tmp_path / "bare.tif", micrograph))
    barred = read_pixels(save(tmp_path / "barred.tif", with_bar(micrograph, background, text)))
    assert len(np.unique(bare)) == 256
    assert np.corrcoef(bare.ravel(), micrograph.ravel())[0, 1] > 0.999
    assert np.abs(barred[:300].astype(int) - bare).max() <= 1


def test_other_deep_forms_convert_alike(tmp_path):
    values = noise(0, TALL, 4096, np.uint16)
    expected = read_pixels(save(tmp_path / "a.png", values)).astype(int)
    big_endian = Image.frombytes("I;16B", TALL[::-1], values.astype(">u2").tobytes())
    files = [
        save(tmp_path / "big.tif", big_endian),
        save(tmp_path / "float.tif", values.astype(np.float32) / 4096),
        save(tmp_path / "signed.tif", values.astype(np.int32) - 2000),
        write(tmp_path / "rgb.tif", cv2.imencode(".tif", np.dstack([values] * 3))[1].tobytes()),
        write(tmp_path / "rgb.png", cv2.imencode(".png", np.dstack([values] * 3))[1].tobytes()),
    ]
    for file in files:
        assert np.abs(read_pixels(file) - expected).max() <= 1, file.name
    assert not any(image.plain for image in scan_images(tmp_path)[0])


def test_a_flat_drawing_and_a_blank_convert_sensibly(tmp_path):
    drawing = np.full(TALL, 3000, np.uint16)
    drawing[280:285, 10:12] = 500
    converted = read_pixels(save(tmp_path / "a.tif", with_bar(drawing, 65535, 65535)))
    assert (converted[0, 0], converted[282, 10]) == (255, 0)
    assert np.unique(read_pixels(save(tmp_path / "b.tif", np.full(TALL, 2048, np.uint16)))).tolist() == [128]


def test_real_sem_images_read_quietly_on_many_threads(capfd):
    folder = shared("sem-hexagonal")
    files = [folder / image.path for image in scan_images(folder)[0] if ".tif" in image.path]
    with ThreadPoolExecutor(4) as pool:
        converted = list(pool.map(read_pixels, files * 3))
    assert (len(files), capfd.readouterr().err) == (4, "")
    for file, result in zip(files * 3, converted, strict=True):
        stored = np.asarray(Image.open(file))
        assert np.array_equal(
            result, stored >> 8 if stored.dtype == np.uint16 else np.atleast_3d(stored)[..., 0]
        )


def test_an_image_without_a_fingerprint_is_read_again(tmp_path):
    (image,) = dataset_in(tmp_path, ["a.png"]).images
    assert image.fingerprint
    assert scan_images(tmp_path, [replace(image, fingerprint=b"")])[0] == [image]


def test_a_jpeg_with_damage_inside_is_a_problem_but_harmless_oddities_are_not(tmp_path, capfd):
    whole = save(tmp_path / "whole.jpg", noise(shape=TALL)).read_bytes()
    middle, tables = len(whole) // 2, whole.index(b"\xff\xdb")
    write(tmp_path / "gap.jpg", whole[:middle] + whole[middle + 3000 :])
    write(tmp_path / "zeros.jpg", whole[:middle] + bytes(3000) + whole[middle + 3000 :])
    write(tmp_path / "no end.jpg", whole[:-2])
    write(tmp_path / "trailer.jpg", whole + b"vendor notes")
    write(tmp_path / "padded.jpg", whole[:tables] + bytes(3) + whole[tables:])
    images, problems = scan_images(tmp_path)
    assert [problem.image for problem in problems] == ["gap.jpg", "zeros.jpg"]
    assert (len({image.fingerprint for image in images}), capfd.readouterr().err) == (1, "")


@pytest.mark.parametrize("kind", ["u4", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "compression": "zlib"}, {"tile": (64, 64)}])
def test_tiffs_of_every_number_type_read_alike(tmp_path, kind, options):
    values = noise(0, TALL, 2000, np.uint16)
    tifffile.imwrite(tmp_path / "x.tif", values.astype(kind) * (2_000_000 if kind == "u4" else 1), **options)
    expected = read_pixels(save(tmp_path / "x.png", values)).astype(int)
    assert np.abs(read_pixels(tmp_path / "x.tif") - expected).max() <= 1


def test_tiffs_with_planes_print_colours_and_single_bits(tmp_path):
    colour, bits = noise(shape=(48, 64, 3)), noise() > 127
    tifffile.imwrite(
        tmp_path / "p.tif", colour.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    )
    for file in (tmp_path / "p.tif", save(tmp_path / "c.tif", Image.fromarray(colour).convert("CMYK"))):
        assert np.array_equal(read_pixels(file), colour[..., ::-1])
    for name in ("b.tif", "b.png"):
        assert np.array_equal(read_pixels(save(tmp_path / name, Image.fromarray(bits))), bits * 255)


@pytest.mark.parametrize(
    ("place", "level"),
    [
        (np.s_[100:112, 100:112], 60000),
        (np.s_[::20, ::30], np.arange(30000, 58000, 2000)),
        (np.s_[100:200, 100:200], 4095),
        (np.s_[:30], np.arange(400) // 9 * 1400),
    ],
    ids=["particle", "hot pixels", "saturation", "bar at the top"],
)
def test_the_stretch_follows_the_bulk_of_a_deep_frame(tmp_path, place, level):
    values = noise(0, TALL, 300, np.uint16) + 400
    bare = read_pixels(save(tmp_path / "bare.tif", values)).astype(int)
    values[place] = level
    spoiled = read_pixels(save(tmp_path / "spoiled.tif", values))
    bare[place] = spoiled[place]
    assert np.abs(spoiled - bare).max() <= 1
    assert np.array_equal(read_values(tmp_path / "spoiled.tif"), values)


def test_a_moved_image_is_not_decoded_again(tmp_path, monkeypatch):
    (image,) = dataset_in(tmp_path, ["a.png"]).images
    (tmp_path / "a.png").rename(tmp_path / "b.png")
    monkeypatch.setattr(image_folder, "load_image", None)
    assert scan_images(tmp_path, [image])[0] == [replace(image, path="b.png")]
