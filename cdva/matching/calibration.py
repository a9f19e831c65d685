"""From evidence to a score that means the same for two pictures and for two hours of video.

A score of s says that chance would give such evidence at most about 10^(-s/10) times between unrelated videos of
these lengths: 20 is once in a hundred pairs, 30 once in a thousand.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Two kinds of unrelated keyframes pass a level of evidence; tools/calibrate.py measures their sum.
ACCIDENTS, ACCIDENT_FALL = 2e-2, 6.0  # points that line up by luck: this share passes 1, and then a power law
LOOK_ALIKES, LOOK_ALIKE_FALL = 4e-4, 2.0  # faces, lettering, windows: this share of pairs, and then exponential

_LEVELS = np.geomspace(0.01, 1e4, 2000)


def chance_rate(evidence: Any) -> Any:
    """The share of unrelated keyframe pairs that reach this evidence."""
    luck = ACCIDENTS / np.maximum(evidence, 1e-6) ** ACCIDENT_FALL
    return luck + LOOK_ALIKES * np.exp(-evidence / LOOK_ALIKE_FALL)


_RARITIES = -np.log10(chance_rate(_LEVELS))


def score_at_rate(rate: NDArray[np.float64], chances: float) -> NDArray[np.float64]:
    """`chances` is how many keyframe pairs could have given what occurs at this rate."""
    return np.asarray(10 / np.log(10) * np.log1p(1 / (rate * chances)))


def score_of(evidence: NDArray[np.float64], chances: float) -> NDArray[np.float64]:
    return score_at_rate(chance_rate(evidence), chances) * (evidence > 0)


@lru_cache
def evidence_for(score: float, chances: float) -> float:
    """The inverse of `score_of`."""
    return float(np.interp(math.log10((10 ** (score / 10) - 1) * chances), _RARITIES, _LEVELS))
