import cv2
import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist
from skimage.feature import hog, local_binary_pattern
from sklearn.mixture import GaussianMixture

from mklkernels.arrays import unit_rows
from mklvision import Dataset, Tagger
from mklvision.base.settings import Config, DenseSettings, VocabularySettings
from mklvision.views import pooling
from mklvision.views.colour import colour_histograms, colour_patches
from mklvision.views.contrast import contrast_histograms
from mklvision.views.features import LocalFeatures, grey
from mklvision.views.fisher import fisher_vectors
from mklvision.views.gradients import gradient_histograms
from mklvision.views.sift import dense_sift, gradient_patches
from mklvision.views.texture import binary_patterns, patterns
from mklvision.views.tiles import Tiles
from mklvision.views.vocabulary import Encoding, Vocabulary

PHOTO = np.ascontiguousarray(skimage.data.astronaut()[:192, 128:320])
DENSE = DenseSettings(bin_widths=(4, 8))


def pooled(features, rows=1, columns=1):
    return pooling.mean(features, features.cells(rows, columns), rows * columns)


def test_colour_is_counted_where_it_is():
    pixels = np.zeros((60, 90, 3), np.uint8)
    pixels[:20], pixels[20:] = (255, 0, 0), (0, 0, 255)
    top, middle, bottom = cells = pooled(colour_histograms(pixels), 3, 1)
    assert ((cells > 0).sum(axis=1) == 1).all()
    assert top.argmax() != middle.argmax() == bottom.argmax()


def test_gradients_agree_with_scikit_image():
    ours = pooled(gradient_histograms(PHOTO), 4, 4)
    theirs = hog(grey(PHOTO), 18, (48, 48), (1, 1), block_norm="L1").reshape(16, 18)
    # Its bins start where ours are centred, and it shares no vote between bins.
    theirs = np.roll(theirs, 1, axis=1).reshape(16, 9, 2).sum(axis=2)
    assert np.vecdot(unit_rows(ours), unit_rows(theirs)).mean() > 0.97


@pytest.mark.parametrize("degrees", [0, 40, 100])
def test_stripes_fill_one_orientation(degrees):
    down, across = np.mgrid[:96, :96]
    wave = np.sin(0.4 * (across * np.cos(np.radians(degrees)) + down * np.sin(np.radians(degrees))))
    pixels = np.repeat((128 + 100 * wave).astype(np.uint8)[..., None], 3, axis=2)
    histogram = pooled(gradient_histograms(pixels))[0]
    assert histogram[degrees // 20] > 0.9 * histogram.sum()


def test_patterns_agree_with_scikit_image():
    image = grey(PHOTO)
    theirs = local_binary_pattern(image, 4, 1)[1:-1, 1:-1].astype(int)  # it interpolates diagonals
    ours = patterns(image)
    for k in range(4):
        assert ((ours >> 2 * k & 1) == (theirs >> k & 1)).all()
    assert ((ours >> 1 & 1) == (image[:-2, 2:] >= image[1:-1, 1:-1])).all()


@pytest.mark.parametrize("width", [4, 8])
def test_dense_sift_agrees_with_opencv(width):
    features = gradient_patches(PHOTO, (width,))
    points = [cv2.KeyPoint(x - 0.5, y - 0.5, width / 1.5, 0) for y, x in features.positions * 192.0]
    theirs = cv2.SIFT_create(sigma=width / 5).compute(grey(PHOTO), points)[1]
    ours = features.descriptors.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)
    # OpenCV turns the other way, has a Gaussian window and clips large values.
    cosines = np.vecdot(unit_rows(np.sqrt(ours)), unit_rows(np.sqrt(theirs)))
    assert np.median(cosines) > 0.97


def test_a_mirrored_picture_has_the_same_sift_descriptors():
    one = DenseSettings(bin_widths=(4,))
    plain, mirrored = (
        dense_sift(p, one).descriptors.reshape(45, 45, 128) for p in (PHOTO, PHOTO[:, ::-1])
    )
    assert np.median(np.abs(plain - mirrored[:, ::-1]).max(axis=2)) < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (700, 3)])
def test_any_shape_is_described(shape):
    pixels = np.full((*shape, 3), 7, np.uint8)
    simple = [f(pixels) for f in (colour_histograms, gradient_histograms, binary_patterns)]
    for features in [*simple, dense_sift(pixels, DENSE), colour_patches(pixels, DENSE)]:
        assert len(features.descriptors) == len(features.positions) > 0
        assert np.isfinite(features.descriptors).all()


@pytest.fixture(scope="module")
def encoded():
    features = dense_sift(PHOTO, DENSE)
    settings = VocabularySettings(source="sift", words=6, dimensions=5, whitening=0.25)
    return features, Encoding(features.descriptors, Vocabulary.fit(features.descriptors, settings))


def test_words_and_best_matches_by_brute_force(encoded):
    features, encoding = encoded
    cosines = 1 - cdist(encoding.points, encoding.vocabulary.means, "cosine")
    lower = features.positions[:, 0] >= 0.5
    counts = np.bincount(cosines[lower].argmax(axis=1), minlength=6)
    cells = features.cells(2, 1)
    assert_allclose(pooling.words(encoding, cells, 2)[1], counts / counts.sum(), atol=2e-3)
    assert_allclose(
        pooling.best_matches(encoding, cells, 2)[1], cosines[lower].max(axis=0), atol=1e-5
    )


def test_fisher_vectors_agree_with_scikit_image(encoded):
    from skimage.feature import fisher_vector

    features, encoding = encoded
    words, mixture = encoding.vocabulary, GaussianMixture(6, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = (
        words.priors,
        words.means,
        words.variances,
    )
    mixture.precisions_cholesky_ = words.variances**-0.5
    upper = features.positions[:, 0] < 0.5
    means, spreads = fisher_vector(encoding.points[upper], mixture)[6:].reshape(2, 6, 5)
    ours = fisher_vectors(encoding, features.cells(2, 1), 2)[0].reshape(6, 2, 5)
    assert_allclose(ours[:, 0], means, atol=5e-3)  # we drop negligible posteriors
    assert_allclose(ours[:, 1], -spreads, atol=1e-2)  # its sign is the opposite of the paper's


def test_an_empty_cell_is_zero():
    features = LocalFeatures(
        np.array([[1.0, -2], [3, 4]], np.float32), np.array([[0, 0], [0.2, 0.4]])
    )
    assert pooling.extremes(features, features.cells(1, 2), 2).tolist() == [[3, 4, 1, -2], [0] * 4]


def test_tiles_find_a_mark_that_the_whole_picture_hides(tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / f"{i}.png" for i in range(70)]
    for i, path in enumerate(paths):
        scene = Image.fromarray(rng.integers(0, 256, (4, 5, 3), np.uint8)).resize((400, 300))
        if i % 2:
            x, y = rng.integers(10, 270, 2)
            ImageDraw.Draw(scene).ellipse((x, y, x + 14, y + 14), "black", "white", 3)
        scene.save(path)
    data = Dataset(paths, ["mark"], np.array([[-1], [1]] * 35))
    spots = {"source": "colour-patches", "pooling": "peaks", "vocabulary": "v", "power": 3}
    words = {"source": "colour-patches", "words": 64, "whitening": 0.4, "rare": 0.05}
    found = []
    for size in ({"tile": 100}, {"pixels": 4000}):
        config = Config(
            views={"spots": spots}, vocabularies={"v": words}, dense={"bin_widths": 4}, **size
        )
        Tagger.train(data.take(range(40)), config).save(tmp_path / "m.mklv")
        found.append(Tagger.load(tmp_path / "m.mklv").evaluate(data.take(range(40, 70))).map)
    assert found[0] > 0.9 and found[1] < 0.8


@pytest.mark.parametrize("every", [2, 4])
def test_thinned_patches_are_some_of_all(every):
    whole, fewer = (dense_sift(PHOTO, DenseSettings(bin_widths=4, every=n)) for n in (1, every))
    rows = cdist(fewer.positions, whole.positions).argmin(axis=1)
    assert_allclose(fewer.descriptors, whole.descriptors[rows])
    assert len(set(rows)) == pytest.approx(len(whole.positions) / every, rel=0.03)


def test_contrast_tells_pits_from_specks_in_any_light():
    def tails(level, spot):
        pixels = np.full((96, 96, 3), level, np.uint8)
        pixels[8::16, 8::16] = level * spot
        finest = contrast_histograms(pixels).descriptors.sum(axis=0)[:21]
        return [round(96 * 96 * float(part.sum())) for part in (finest[:5], finest[16:])]

    assert tails(160, 0.5) == tails(80, 0.5) == [36, 0] and tails(80, 1.5) == [0, 36]


def test_a_tiles_features_keep_their_place():
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[100:, 200:] = 255
    tiles, whole = Tiles(pixels, 100), colour_histograms(pixels)
    tiled = tiles.tiling.join([colour_histograms(tile) for tile in tiles.each()])
    for rows in (pooling.mean(f, f.cells(2, 3), 6) for f in (tiled, whole)):
        assert (rows.argmax(axis=1) == rows[5].argmax()).tolist() == [False] * 5 + [True]
