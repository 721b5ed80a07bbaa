"""The threshold for a false-alarm rate, from the scores of held-out good pictures.

A new good picture exceeds the k-th highest of n such scores with probability k / (n + 1), whatever
their distribution. Below 1 / (n + 1) that says nothing, and a normal tail is assumed.
"""

import logging
import math
from dataclasses import replace

import numpy as np

from mklkernels.arrays import Floats
from mklvision.base.wording import counted
from mklvision.labels.answers import NO
from mklvision.learning.metrics import Interval, wilson
from mklvision.model.model import Model

logger = logging.getLogger(__name__)

_SLOPE = 3.0  # a usual good picture then has a probability of about 0.02


def with_threshold(model: Model) -> Model:
    """Return the model with a probability of one half at its settings' false-alarm rate."""
    rate, parts = model.config.normal.false_alarms, count_parts(model)
    if parts < (needed := math.ceil(1 / rate - 1 - 1e-9)):
        logger.warning(
            f"There are too few good pictures for a false-alarm rate of {100 * rate:g}%: it takes "
            f"{needed:,} different ones, and there {'is' if parts == 1 else 'are'} {parts:,}, with "
            "near-duplicates counted once. The threshold is an estimate, and may give up to about "
            f"{1 / (parts + 1):.1%}. Add {counted(needed - parts, 'good picture')} or more."
        )
    scores = model.learned.held_out[model.labels == NO].astype(np.float64)
    sigmoids = np.array([[_SLOPE], [-_SLOPE * threshold_for(scores, rate, parts)]])
    return replace(model, learned=replace(model.learned, sigmoids=sigmoids))


def threshold_for(scores: Floats, rate: float, parts: int) -> float:
    """Return the score that a share `rate` of new good pictures exceeds.

    `scores` are those of `AnomalyDetector`, for pictures of `parts` different parts.
    """
    threshold = float(np.quantile(scores, 1 - rate, method="weibull"))
    if rate * (parts + 1) < 1 - 1e-9:
        from scipy.special import stdtrit  # slow to import

        peaks = np.sinh(scores)
        reach = stdtrit(max(parts - 1, 1), 1 - rate) * math.sqrt(1 + 1 / parts)
        threshold = max(threshold, math.asinh(peaks.mean() + reach * peaks.std(ddof=1)))
    return threshold + 1e-3  # good pictures that are all alike must not sit on it


def count_parts(model: Model) -> int:
    """Count the good pictures, with each group of near-duplicates as one."""
    return len(np.unique(model.groups[model.labels[:, 0] == NO]))


def false_alarm_interval(model: Model) -> Interval:
    """Return a 95% interval for the share of new good pictures that get a yes."""
    return wilson(model.config.normal.false_alarms, count_parts(model))
