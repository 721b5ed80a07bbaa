"""Small seeded inputs that several test modules use."""

import numpy as np
from PIL import Image
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

TAGS = ["dots", "red", "stripes"]

SMALL_CONFIG = """
extends = "classic"
dense.bin_widths = [8]
views.fisher = { kernel = "rbf", whitening = 0.3 }
vocabularies.sift-words.words = 16
vocabularies.sift-gaussians.words = 4
vocabularies.colour-gaussians.words = 4
"""


def draw(tag, rng, size=(64, 80)):
    down, across = np.mgrid[: size[0], : size[1]] + rng.uniform(0, 9, (2, 1, 1))
    pixels = rng.normal(rng.uniform(90, 150), 8, (*size, 3))
    if tag == "red":
        pixels += (90, -50, -50)
    elif tag == "stripes":
        pixels += 70 * np.sin(across * rng.uniform(0.5, 0.8))[..., None]
    else:
        pixels += 100 * ((down % 12 - 6) ** 2 + (across % 12 - 6) ** 2 < 9)[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_tag_folders(root, count, seed=0):
    rng = np.random.default_rng(seed)
    for tag in TAGS:
        (root / tag).mkdir(parents=True)
        for i in range(count):
            draw(tag, rng).save(root / tag / f"{tag}{i:02}.jpg", quality=90)
    return root


def write_voc(root, lines_by_file):
    (root / "ImageSets" / "Main").mkdir(parents=True)
    (root / "JPEGImages").mkdir()
    for name, text in lines_by_file.items():
        (root / "ImageSets" / "Main" / name).write_bytes(text.encode())
    return root


def kernel_problem(kind="plain", seed=0, n=40):
    """Return four kernels of unequal use, and labels. Other kinds are those that stall solvers."""
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(n) % 3 == 0, 1, -1)
    views = [rng.normal(size=(n, 4)) + 0.4 * (m % 3) * y[:, None] for m in range(4)]
    if kind == "separable":
        views[1] += 4 * y[:, None]
    if kind == "one positive":
        y[1:] = -1
    if kind == "opposite duplicates":
        for X in views:
            X[1] = X[0]
    Ks = np.array([rbf_kernel(X, gamma=0.1) for X in views])
    if kind == "uncentred low rank":
        Ks = np.array([linear_kernel(X[:, :2] + 30) for X in views])
    if kind == "scales":
        Ks *= np.array([1e3, 1e-3, 1, 10])[:, None, None]
    return Ks, y


def hinge_gap(Ks, y, solution, p, C):
    """Return the relative duality gap of a solution, from the definitions."""
    Ks, beta = np.asarray(Ks, np.float64), solution.coef
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
    assert (beta * y >= 0).all() and (beta * y <= C * (1 + 1e-12)).all()
    assert (solution.weights >= 0).all()
    assert np.isclose(np.linalg.norm(solution.weights, p), 1)
    forms = np.maximum(Ks @ beta @ beta, 0)
    scores = np.tensordot(solution.weights, Ks, 1) @ beta + solution.bias
    primal = solution.weights @ forms / 2 + C * np.maximum(0, 1 - y * scores)[y != 0].sum()
    q = np.inf if p == 1 else 1 if p == np.inf else p / (p - 1)
    dual = beta @ y - forms.max() * np.linalg.norm(forms / forms.max(), q) / 2
    return (primal - dual) / primal
