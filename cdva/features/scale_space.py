"""The Gaussian pyramid that detection and description share."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

SIGMAS = 1.6 * 2 ** (np.arange(4) / 2)
CAMERA_SIGMA = 0.5  # the blur that a picture is taken to have already
SMALLEST_SIDE = 20  # a smaller octave is all border
KERNEL_RADIUS = 3.2  # in sigmas


@dataclass(frozen=True)
class ScaleSpace:
    """Four blurred images an octave, in one buffer so that a compiled loop can reach them all."""

    pixels: NDArray[np.float32]
    layout: NDArray[np.int64]  # (octaves, 3): offset into `pixels`, height, width
    width: int
    height: int

    def octave(self, index: int) -> NDArray[np.float32]:
        """The images of one octave, shape (4, height, width)."""
        offset, height, width = self.layout[index].tolist()
        return self.pixels[offset : offset + len(SIGMAS) * height * width].reshape(-1, height, width)


def build_scale_space(grey: NDArray[np.uint8]) -> ScaleSpace:
    """Blur a grey picture of shape (height, width) to every scale."""
    height, width = grey.shape
    layout, offset = [], 0
    while min(height, width) >= SMALLEST_SIDE:
        layout.append((offset, height, width))
        offset += len(SIGMAS) * height * width
        height, width = (height + 1) // 2, (width + 1) // 2
    space = ScaleSpace(np.empty(offset, np.float32), np.array(layout, np.int64).reshape(-1, 3), *grey.shape[::-1])
    for index in range(len(layout)):
        images = space.octave(index)
        if index == 0:
            _blur(grey.astype(np.float32), CAMERA_SIGMA, SIGMAS[0], images[0])
        else:
            images[0] = space.octave(index - 1)[2, ::2, ::2]
        for level in range(1, len(SIGMAS)):
            _blur(images[level - 1], SIGMAS[level - 1], SIGMAS[level], images[level])
    return space


def _blur(image: NDArray[np.float32], has: float, wants: float, out: NDArray[np.float32]) -> None:
    sigma = (wants**2 - has**2) ** 0.5
    taps = 2 * round(KERNEL_RADIUS * sigma) + 1
    cv2.GaussianBlur(image, (taps, taps), sigma, dst=out, borderType=cv2.BORDER_REPLICATE)
