"""From evidence to a score that means the same for two pictures and for two hours of video.

A score of s says that chance would give such evidence 10^(-s/10) times between unrelated videos of these lengths:
20 is once in a hundred pairs, 30 once in a thousand.
"""

import numpy as np
from numpy.typing import NDArray

# Of two unrelated keyframes, the share whose evidence exceeds x falls as RATE_AT_ONE x x^-TAIL. Measured by
# tools/calibrate.py; look-alikes such as two faces make the tail this heavy.
RATE_AT_ONE = 0.002
TAIL = 3.2


def score_of(evidence: NDArray[np.float64], chances: float) -> NDArray[np.float64]:
    """`chances` is how many keyframe pairs could have given the evidence."""
    return np.asarray(10 * np.log10(1 + evidence**TAIL / (RATE_AT_ONE * chances)))


def evidence_for(score: float, chances: float) -> float:
    """The inverse of `score_of`."""
    return float(((10 ** min(score / 10, 30) - 1) * RATE_AT_ONE * chances) ** (1 / TAIL))
