"""Small seeded inputs that several test modules use."""

import re
from xml.sax.saxutils import escape

import numpy as np
import tifffile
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


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def xmp(**fields):
    """Return a sidecar with lists such as subject=["dog"]."""
    prefixes = {"subject": "dc", "hierarchicalSubject": "lr", "TagsList": "digiKam"}
    lists = "".join(
        f"<{prefixes[name]}:{name}><rdf:Bag>"
        + "".join(f"<rdf:li>{escape(value)}</rdf:li>" for value in values)
        + f"</rdf:Bag></{prefixes[name]}:{name}>"
        for name, values in fields.items()
    )
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
  xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
  xmlns:darktable="http://darktable.sf.net/" darktable:history_end="1">
<darktable:history><rdf:Seq><rdf:li darktable:operation="crop"/></rdf:Seq></darktable:history>
{lists}</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def write_dng(path, preview=None, orientation=1):
    """Write a RAW file whose sensor saw grey, and perhaps a preview of something else."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Test"), (274, "H", 1, orientation)]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 4095)]
    with tifffile.TiffWriter(path) as file:
        if preview is not None:
            file.write(np.asarray(preview), subfiletype=1, subifds=1, extratags=tags, metadata=None)
        data = np.full((600, 800), 900, np.uint16)
        file.write(data, photometric="cfa", extratags=tags + sensor, metadata=None)


def write_voc(root, lines_by_file):
    (root / "ImageSets" / "Main").mkdir(parents=True)
    (root / "JPEGImages").mkdir()
    for name, text in lines_by_file.items():
        (root / "ImageSets" / "Main" / name).write_bytes(text.encode())
        for picture in re.findall(r"(\w+)[\s,]+[-+\w]+", text):
            (root / "JPEGImages" / f"{picture}.jpg").touch()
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
