"""What speaks for a tag besides the MKL score: its name, and likeness to its typical example."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mklkernels.arrays import Floats, unit_rows
from mklvision.base.device import CPU
from mklvision.base.settings import REGIONS, Config
from mklvision.model.names import NameScorer

MKL, NAME, LIKENESS, CONSTANT = range(4)
"""The terms of a tag's score, which are the rows of `Learned.mix` and `Learned.ceiling`."""


class Cues(NamedTuple):
    """Arrays with a row for each picture. They have no column where the settings give none."""

    names: Floats
    """Each tag's name's score."""
    summaries: Floats
    """DINOv2's class token, at unit length."""

    @classmethod
    def of(
        cls,
        views: Sequence[Mapping[str, Floats]],
        names: NameScorer | None,
        summary: str | None,
        device: str = CPU,
    ) -> Cues:
        """`summary` is the view that holds the class token."""
        nothing = np.zeros((len(views), 0), np.float32)
        return cls(
            names.scores([each[REGIONS] for each in views], device) if names else nothing,
            unit_rows(np.array([v[summary] for v in views], np.float32)) if summary else nothing,
        )


def summary_view(config: Config) -> str | None:
    """Return the view with DINOv2's class token, whose cosines mean the same in any collection."""
    kinds = {name: (view.source, view.pooling, view.power) for name, view in config.views.items()}
    return next((name for name, kind in kinds.items() if kind == ("network", "summary", 1)), None)
