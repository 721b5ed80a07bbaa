import shutil

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from mklvision.base.cache import Cache
from mklvision.base.errors import UnreadablePicture
from mklvision.pictures.decoding import read_pixels
from mklvision.pictures.finding import find_pictures
from mklvision.pictures.identity import identify, look_up
from samples import draw, touch, write_dng


@pytest.fixture
def picture():
    return draw("dots", np.random.default_rng(0))


def test_exif_rotation_is_applied(picture, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.save(tmp_path / "é.png", exif=exif)
    assert (read_pixels(tmp_path / "é.png", 10**6) == np.rot90(np.asarray(picture), -1)).all()


def test_deep_grey_keeps_its_contrast(tmp_path):
    Image.fromarray(np.array([[300, 400, 810]], np.uint16)).save(tmp_path / "deep.tif")
    assert read_pixels(tmp_path / "deep.tif", 10**6)[0, :, 0].tolist() == [0, 50, 255]


def test_colour_under_transparency_is_hidden():
    assert (read_pixels(Image.new("RGBA", (4, 4), (255, 0, 0, 0)), 10**6) == 255).all()


def test_large_pictures_shrink_whole(tmp_path):
    large = Image.new("RGB", (4000, 1000))
    large.paste("white", (0, 0, 200, 1000))
    large.save(tmp_path / "wide.jpg")
    pixels = read_pixels(tmp_path / "wide.jpg", 40_000)
    assert pixels.shape == (100, 400, 3)
    assert pixels[:, :18].min() > 240 and pixels[:, 22:].max() < 15


@pytest.mark.parametrize("keep", [0, 10, 900])
def test_a_cut_file_is_unreadable(picture, tmp_path, keep):
    path = tmp_path / "cut.jpg"
    picture.save(path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UnreadablePicture):
        read_pixels(path, 10**6)


def test_hash_ignores_keywords_but_not_content(picture, tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Keywords", "dog")
    for suffix, extra in (
        (".jpg", {"xmp": b"<dog/>", "comment": "x"}),
        (".png", {"pnginfo": text}),
    ):
        plain, tagged, other = (tmp_path / (name + suffix) for name in "abc")
        picture.save(plain)
        picture.save(tagged, **extra)
        picture.rotate(180).save(other)
        assert plain.read_bytes() != tagged.read_bytes()
        hashes = [identify(path, Cache()) for path in (plain, tagged, other)]
        assert hashes[0] == hashes[1] != hashes[2]


def test_a_rewritten_file_is_hashed_again(picture, tmp_path):
    path, cache = tmp_path / "a.jpg", Cache()
    picture.save(path)
    before = identify(path, cache)
    assert identify(shutil.copy(path, tmp_path / "moved.jpg"), cache) == before
    picture.rotate(90).save(path)
    assert identify(path, cache) != before


def test_search_skips_litter_and_link_loops(tmp_path):
    for name in (
        "b/2.JPG",
        "a/1.png",
        "a/._1.png",
        "a/@eaDir/1.jpg",
        "a/notes.txt",
        ".hidden/3.jpg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    try:
        (tmp_path / "a" / "loop").symlink_to(tmp_path)
    except OSError:
        pytest.skip("this account may not make links")
    assert [path.name for path in find_pictures(tmp_path)] == ["1.png", "2.JPG"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_as_pillow_turns_it(picture, tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    for name in ("a.png", "a.tif", "a.webp"):
        picture.save(tmp_path / name, exif=exif, lossless=True)
        with Image.open(tmp_path / "a.png") as image:
            upright = np.asarray(ImageOps.exif_transpose(image))
        assert np.array_equal(read_pixels(tmp_path / name, 10**6), upright)
        assert np.array_equal(
            read_pixels(look_up(tmp_path / name, Cache()).picture, 10**6), upright
        )


def test_heic_is_upright_and_a_jpeg_may_be_named_so(picture, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    pillow_heif.from_pillow(picture).save(tmp_path / "a.heic", quality=95, exif=exif.tobytes())
    picture.save(tmp_path / "b.HEIC", "JPEG", quality=95, exif=exif)
    for path in find_pictures(tmp_path):
        pixels = read_pixels(path, 10**6).astype(float)
        assert np.abs(pixels - np.rot90(np.asarray(picture), -1)).mean() < 8


def test_raw_is_read_by_its_preview_or_else_its_sensor(picture, tmp_path):
    preview = picture.resize((640, 480))
    write_dng(tmp_path / "turned.DNG", preview, orientation=6)
    assert np.array_equal(read_pixels(tmp_path / "turned.DNG", 10**6), np.rot90(preview, -1))
    write_dng(tmp_path / "bare.dng")
    assert read_pixels(tmp_path / "bare.dng", 10**6).shape == (300, 400, 3)
    (tmp_path / "cut.nef").write_bytes(b"II*\0" * 99)
    with pytest.raises(UnreadablePicture, match="damaged RAW"):
        read_pixels(tmp_path / "cut.nef", 10**6)


def test_raw_and_jpeg_of_one_shot_are_one_picture(tmp_path):
    touch(tmp_path, "1.CR2", "1.JPG", "1.d/x.png", "2.NEF", "3.arw", "3.png", "Thumbs.db")
    assert [path.name for path in find_pictures(tmp_path)] == [
        "1.JPG",
        "x.png",
        "2.NEF",
        "3.arw",
        "3.png",
    ]


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    for data, colour in ((swapped, (0, 0, 255)), (profile, (255, 0, 0)), (b"junk", (255, 0, 0))):
        Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png", icc_profile=data)
        np.testing.assert_allclose(read_pixels(tmp_path / "a.png", 10**6)[0, 0], colour, atol=3)


@pytest.mark.filterwarnings("ignore:Image size")
def test_the_pixel_limit(tmp_path):
    def claim(side):
        Image.new("L", (16, 16)).save(tmp_path / "a.jpg")
        data = (tmp_path / "a.jpg").read_bytes()
        (tmp_path / "a.jpg").write_bytes(data.replace(b"\x00\x10\x00\x10", 2 * side.to_bytes(2), 1))
        return tmp_path / "a.jpg"

    assert read_pixels(claim(15_000), 10_000).shape == (100, 100, 3)
    with pytest.raises(UnreadablePicture, match="limit of 250 megapixels"):
        read_pixels(claim(16_000), 10_000)


def test_real_pictures_of_every_kind_show_something(shared):
    paths = list(find_pictures(shared / "files/pictures"))
    assert len(paths) == 175
    for path in paths:
        pixels = read_pixels(path, 50_000)
        assert pixels.shape[2] == 3 and (pixels.std() > 10 or pixels.shape[0] < 10), path


def test_real_orientations_agree(shared):
    paths = sorted((shared / "files/pictures/exif-orientation").iterdir())
    first, *others = (read_pixels(path, 5000).astype(float) for path in paths)
    assert max(np.abs(other - first).mean() for other in others) < 4
