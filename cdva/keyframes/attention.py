"""Motion attention: the regions of a frame whose motion stands out (D5.3, 4.2.3)."""

from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cdva.keyframes.motion_field import Field

ALPHA, BETA, DELTA = 1.0, 1.0, 0.5  # the paper gives no values
# The formula has |Lt + Ls| where its source has |Lt - Ls|; docs/papers.md compares the two.
SIGN = 1
LEAST_ATTENTION = 0.4  # a shot's mean is the threshold, but that of a still shot is only noise
LASTING = 3  # frames for which a block must pass
BORDER = 2  # blocks in which things come into view, and so have no true vectors
SMOOTHED, MOSTLY = 2, 0.8  # frames either side, and the share of those and of its neighbours that a block needs
SMALLEST_MASK, LARGEST_MASK = 0.02, 0.7  # of the frame; else it says nothing that the whole does not
_CENTRE = 4  # of nine


def _neighbourhoods(field: Field) -> NDArray[np.complex64]:
    """The 3 x 3 vectors around each block, as complex numbers, shape (9, rows, columns)."""
    padded = np.pad(np.ascontiguousarray(field).view(np.complex64)[..., 0], 1, "edge")
    return sliding_window_view(padded, field.shape[:2]).reshape(9, *field.shape[:2])


def median_vectors(field: Field) -> Field:
    """For each block, the vector around it that is nearest to the others."""
    around = _neighbourhoods(field)
    chosen = np.take_along_axis(around, np.abs(around[:, None] - around).sum(axis=1).argmin(axis=0)[None], axis=0)
    return np.asarray(chosen[0, ..., None].view(np.float32))


def attention(median: Field, earlier: Field, sign: int = SIGN) -> NDArray[np.float32]:
    """From the median vectors of a frame and of the one before it."""
    around = _neighbourhoods(median)
    spatial = np.abs(around[_CENTRE] - (around.sum(axis=0) - around[_CENTRE]) / 8)
    temporal = np.linalg.norm(median - earlier, axis=2)
    joint = DELTA / 2 * np.maximum(temporal, spatial) * np.abs(temporal + sign * spatial)
    return np.asarray(ALPHA * temporal + BETA * spatial + joint, np.float32)


def attention_mask(shot: NDArray[np.float32], frame: int) -> NDArray[np.uint8] | None:
    """The regions of one frame, from the attention of all of its shot, shape (frames, rows, columns)."""
    if len(shot) < LASTING:
        return None
    passing = shot > max(float(shot.mean()), LEAST_ATTENTION)
    passing &= np.pad(np.ones(np.subtract(shot.shape[1:], 2 * BORDER), np.bool_), BORDER)
    lasting = np.asarray(sliding_window_view(passing, LASTING, axis=0).all(axis=-1))
    middle = min(max(frame - LASTING // 2, 0), len(lasting) - 1)
    regions = [_regularised(blocks) for blocks in lasting[max(0, middle - SMOOTHED) : middle + SMOOTHED + 1]]
    mask = cv2.blur(np.mean(regions, axis=0), (3, 3)) > MOSTLY
    return mask * np.uint8(255) if SMALLEST_MASK <= mask.mean() <= LARGEST_MASK else None


def _regularised(blocks: NDArray[Any]) -> NDArray[Any]:
    """Dilated, and without holes. Only an object's rim draws attention, as its inside moves evenly."""
    grown = cv2.dilate(blocks.astype(np.uint8), np.ones((3, 3), np.uint8))
    for rim in cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(grown, cv2.convexHull(rim), (1,))
    return grown
