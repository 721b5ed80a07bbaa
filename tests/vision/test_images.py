import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from mklvision.cache import Cache
from mklvision.errors import UnreadablePicture
from mklvision.folders import find_pictures
from mklvision.identity import content_hash, identify
from mklvision.images import read_pixels
from samples import draw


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
        assert content_hash(plain) == content_hash(tagged) != content_hash(other)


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


def test_real_orientations_agree(shared):
    paths = sorted((shared / "files/pictures/exif-orientation").iterdir())
    first, *others = (read_pixels(path, 5000).astype(float) for path in paths)
    assert max(np.abs(other - first).mean() for other in others) < 4
