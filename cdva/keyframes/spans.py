"""What a sampler gives: a keyframe and the time that it stands for."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from bitstream.descriptor import Window
from cdva.media.frame import Frame, Grey, scaled_window
from cdva.media.region import region_window

UNTIL_THE_END = float("inf")


@dataclass(frozen=True)
class Span:
    frame: Frame
    start: float
    end: float  # UNTIL_THE_END only once every frame has been read
    opens_shot: bool
    # 255 over the regions of the upright frame to describe, at any size. Such a span has the times of the one before.
    mask: NDArray[np.uint8] | None = None

    @property
    def window(self) -> Window | None:
        """The part of the frame that holds the mask."""
        if self.mask is None:
            return None
        left, top, width, height = cv2.boundingRect(self.mask)
        return region_window((left, top, left + width, top + height), self.mask.shape[1], self.mask.shape[0])

    def mask_of(self, grey: Grey) -> NDArray[np.uint8] | None:
        """The mask, pixel for pixel over a picture of this span's frame."""
        return None if self.mask is None else scaled_window(self.mask, grey.window, grey.size) // np.uint8(128)
