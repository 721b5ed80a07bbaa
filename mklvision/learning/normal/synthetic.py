"""Made-up defects, which show what each view can see on these parts.

They are pits, cracks, chips, stains, rough or smooth areas, pieces from elsewhere in the picture
(CutPaste; Li et al., CVPR 2021), and another finish. Their strength varies from faint to plain.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from mklkernels.arrays import Floats
from mklvision.pictures.decoding import Pixels

_Defect = Callable[[Floats, float, Generator], tuple[Floats, Floats]]
"""Takes a picture and a unit of length. Returns the changed picture, and where that shows."""

_PER_PICTURE = 2
_VISIBLE = 2  # grey levels


def with_defects(pixels: Pixels, number: int, rng: Generator) -> tuple[Pixels, list[Floats]]:
    """Return the picture with defects, and a mask from 0 to 1 for each.

    Args:
        pixels: A good picture. The defects' sizes are shares of its side.
        number: Successive numbers take the kinds of defect in turn.
        rng: Chooses their places, sizes and strengths.
    """
    image, side, masks = pixels.astype(np.float32), math.sqrt(pixels[..., 0].size), []
    for kind in [number % len(_KINDS), *rng.integers(len(_KINDS), size=_PER_PICTURE - 1)]:
        changed, mask = _KINDS[kind](image, side, rng)
        before, image = image, (image + mask[..., None] * (changed - image)).clip(0, 255)
        # A shadow on black, or a piece of plain ground on plain ground, is no defect.
        masks.append(mask * (_blurred(np.abs(image - before).max(axis=2), 1) >= _VISIBLE))
    return np.rint(image).astype(np.uint8), masks


def _pit(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    return _shaded(image, 0.4, 1.2, rng), _blob(image, side * _between(0.008, 0.025, rng), 0.2, rng)


def _crack(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    """Half of them run along an edge's direction, as a part's grain does, which hides them."""
    start = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    angles = start + np.cumsum(rng.normal(0, 0.03, 16)) + rng.normal(0, rng.uniform(0, 0.5), 16)
    steps = np.column_stack([np.cos(angles), np.sin(angles)]) * side * _between(0.1, 0.6, rng) / 16
    points = np.cumsum(steps, axis=0)
    points += _place(image, rng) - points.mean(axis=0)
    mask, width = np.zeros(image.shape[:2], np.uint8), side * rng.uniform(0.003, 0.009)
    cv2.polylines(mask, [points.astype(np.int32)], False, [255], max(round(width), 1), cv2.LINE_AA)
    return _shaded(image, 0.3, 1.0, rng), _blurred(mask / np.float32(255), 0.6)


def _chip(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    mask = _blob(image, side * _between(0.02, 0.1, rng), 0.05, rng, at_edge=True)
    return _shaded(_grainy(_blurred(image, side * 0.008), side, rng), 0.3, 1.2, rng), mask


def _stain(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    # A grey camera shows no tint, and one would be too easy to find.
    tint = np.exp(rng.normal(0, 0.15, 3)) if np.ptp(image[::8, ::8], axis=2).any() else 1
    mask = _blob(image, side * _between(0.05, 0.25, rng), 0.1, rng)
    return _shaded(image, 0.15, 0.5, rng) * np.float32(tint), mask


def _wear(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    worn = _grainy(_blurred(image, side * 0.008), side, rng)
    return _shaded(worn, 0.02, 0.3, rng), _blob(image, side * _between(0.04, 0.2, rng), 0.1, rng)


def _piece(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D(_place(image, rng).tolist(), rng.uniform(30, 150), 1)
    moved = cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(moved, np.float32), _blob(image, side * _between(0.03, 0.12, rng), 0.1, rng)


def _finish(image: Floats, side: float, rng: Generator) -> tuple[Floats, Floats]:
    """One end of the part is more glossy or more dull than the rest."""
    height, width = image.shape[:2]
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.08)
    down, across = np.indices((height, width))
    along = down * np.sin(angle) + across * np.cos(angle)
    waves = rng.normal(0, 0.008 * side, 12)
    along += np.interp(down + across, np.linspace(0, height + width, len(waves)), waves)
    end = along <= np.quantile(along, rng.uniform(0.08, 0.4))
    gloss, level = _between(1.4, 2.5, rng) ** rng.choice([1, 1, -1]), np.median(image) + 1
    shifted = np.roll(image, rng.integers(-3, 4, 2) * round(side / 100), axis=(0, 1))
    grain = (shifted + 1) / (_blurred(shifted, side * 0.02) + 1)
    shading = (_blurred(image, side * 0.02) + 1) / level
    changed = level * shading ** np.sqrt(gloss) * grain**gloss * gloss ** rng.uniform(0, 0.3)
    return changed.astype(np.float32), _blurred(end.astype(np.float32), side * 0.005)


_KINDS: tuple[_Defect, ...] = (_pit, _crack, _chip, _stain, _wear, _piece, _finish)


def _blob(
    image: Floats, radius: float, softness: float, rng: Generator, at_edge: bool = False
) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    waves = sum(
        rng.normal(0, 0.4 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 7)
    )
    radii, centre = max(radius, 1) * np.exp(waves), _place(image, rng)
    if at_edge:
        for axis in rng.permutation(2)[: rng.choice([1, 1, 2])]:  # two make a corner
            inset = rng.uniform(0, min(radius, image.shape[1 - axis] / 2))
            centre[axis] = rng.choice([inset, image.shape[1 - axis] - 1 - inset])
    outline = centre + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    mask = np.zeros(image.shape[:2], np.float32)
    cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], [1])
    return _blurred(mask, max(softness * radius, 0.6))


def _shaded(image: Floats, least: float, most: float, rng: Generator) -> Floats:
    """Most flaws throw a shadow, and some catch the light."""
    strength = _between(least, most, rng)
    if rng.random() < 0.75:
        return image * np.float32(np.exp(-strength))
    return (image + 8) * np.float32(np.exp(0.7 * strength))


def _grainy(image: Floats, side: float, rng: Generator) -> Floats:
    noise = rng.standard_normal(image.shape[:2], np.float32)
    grain = _blurred(noise, max(side * _between(0.002, 0.008, rng), 0.5))
    return np.asarray(
        image * np.exp(grain * (rng.uniform(0.02, 0.15) / (grain.std() + 1e-9)))[..., None]
    )


def _place(image: Floats, rng: Generator) -> Floats:
    return np.asarray(rng.uniform(0.02, 0.98, 2) * image.shape[1::-1])


def _between(least: float, most: float, rng: Generator) -> float:
    return float(least * (most / least) ** rng.random())


def _blurred(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)
