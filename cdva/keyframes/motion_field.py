"""Motion vectors, and the zoom that they show (D5.3, 4.2.2).

The paper codes each shot as MPEG-2 to read its vectors. Optical flow between the decoded frames, averaged over blocks,
gives the same for any codec. A field has shape (rows, columns, 2), in blocks a second, with x first.
"""

from enum import IntEnum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE, BLOCK = 320, 8  # pixels; so a block is a macroblock of a picture twice as large
CANNY = 40, 100
FEWEST_EDGES = 4  # pixels of a block, for its vector to be trusted
SLOWEST = 0.15  # blocks a second; less is noise
SAMPLED = 32  # vectors that the zoom's centre is found from
LEAST_CROSSING = 0.3  # sine of the angle between two vectors, for their intersection to count
RADIAL = np.cos(np.pi / 6)

Field = NDArray[np.float32]


class Zoom(IntEnum):
    NONE = 0
    IN = 1
    OUT = 2


def block_size(size: tuple[int, int]) -> tuple[int, int]:
    """The width and height near to these at which motion is measured."""
    width, height = (max(4, round(side * SIDE / max(size) / BLOCK)) * BLOCK for side in size)
    return width, height


def _block_means(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(cv2.resize(pixels, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA))


class Flow:
    def __init__(self) -> None:
        self._flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)

    def field(self, before: NDArray[np.uint8], after: NDArray[np.uint8], seconds: float) -> Field:
        """How each block of `after` has moved."""
        return np.asarray(_block_means(self._flow.calc(after, before, None)) / np.float32(-BLOCK * seconds))


def textured(grey: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The blocks that have Canny edges and are not at the border."""
    blocks = _block_means(cv2.Canny(grey, *CANNY)) >= 255 * FEWEST_EDGES // BLOCK**2
    return np.pad(blocks[1:-1, 1:-1], 1)


def zoom_centre(places: NDArray[Any], vectors: NDArray[Any], rng: np.random.Generator) -> NDArray[np.float64] | None:
    """The mean intersection of the lines along some of the vectors; None if they are all but parallel."""
    chosen = rng.permutation(np.flatnonzero(np.hypot(*vectors.T) > SLOWEST))[:SAMPLED]
    points, directions = places[chosen], vectors[chosen] / np.hypot(*vectors[chosen].T)[:, None]
    normals = directions[:, ::-1] * (1, -1)
    sines = directions @ normals.T
    i, j = np.nonzero(np.abs(sines) > LEAST_CROSSING)
    if len(i) <= len(chosen) ** 2 / 4:
        return None
    along = ((points[j] - points[i]) * normals[j]).sum(axis=1) / sines[i, j]
    return np.asarray((points[i] + along[:, None] * directions[i]).mean(axis=0))


def zoom_votes(field: Field, trusted: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.int64]:
    """How many vectors speak for each `Zoom`, by whether they point from the centre, to it, or neither."""
    places, vectors = np.argwhere(trusted)[:, ::-1] + 0.5, field[trusted]
    centre, votes = zoom_centre(places, vectors, rng), np.full(len(vectors), Zoom.NONE)
    if centre is not None and ((centre > 0) & (centre < trusted.shape[::-1])).all():
        speeds = np.hypot(*vectors.T)
        outward = ((places - centre) * vectors).sum(axis=1) / (np.hypot(*(places - centre).T) * speeds + 1e-9)
        votes[(outward > RADIAL) & (speeds > SLOWEST)] = Zoom.IN
        votes[(outward < -RADIAL) & (speeds > SLOWEST)] = Zoom.OUT
    return np.bincount(votes, minlength=len(Zoom))
