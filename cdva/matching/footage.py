"""A descriptor laid out in columns, as the compiled loops and the index want it."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from bitstream import FEATURE, Descriptor
from bitstream.descriptor import WINDOW_UNITS, Features
from cdva.aggregation.keys import make_keys
from cdva.kernels import read_only
from cdva.model import Model
from cdva.results import Interval

# Times are seconds. The features are `count` rows from `first`. They lie in a picture of `width` x `height` pixels,
# which covers `across` x `down` of the frame from `left`, `top`, all in shares of the frame.
KEYFRAME = np.dtype(
    [("time", "<f8"), ("start", "<f8"), ("end", "<f8"), ("first", "<i8"), ("count", "<i4"), ("shot", "<i4")]
    + [(name, "<f4") for name in ("width", "height", "left", "top", "across", "down")]
)

# What geometry says of two keyframes. About one unrelated pair in a hundred scores above 1. The affine map takes the
# query's frame to the reference's, both measured from 0 to 1; it is all zeros if the verifier gives none.
# `overlaid` says that the two share an overlay, which was left out of the score.
VERDICT = np.dtype([("score", "<f4"), ("mirrored", "<i2"), ("overlaid", "<i2"), ("affine", "<f4", (2, 3))])


@dataclass(frozen=True, eq=False)
class Footage:
    keyframes: NDArray[Any]
    features: Features
    keys: NDArray[np.uint32]  # (keyframes, clusters)
    sketch: NDArray[np.uint8]
    elements: int
    duration: float
    limits: Interval = (0.0, float("inf"))  # the seconds that a query asks about

    def features_of(self, keyframe: int) -> Features:
        first = self.keyframes["first"][keyframe]
        return self.features[first : first + self.keyframes["count"][keyframe]]


def make_footage(descriptor: Descriptor, model: Model) -> Footage:
    rows, first, shot = [], 0, -1
    for keyframe in descriptor.keyframes:
        shot += keyframe.opens_shot
        left, top, right, bottom = (edge / WINDOW_UNITS for edge in keyframe.window)
        times = keyframe.time_ms / 1000, keyframe.start_ms / 1000, keyframe.end_ms / 1000
        rows.append(
            (*times, first, len(keyframe.features), shot, *keyframe.size, left, top, right - left, bottom - top)
        )
        first += len(keyframe.features)
    features = np.frombuffer(b"".join(keyframe.features.data for keyframe in descriptor.keyframes), FEATURE)
    arrays = np.array(rows, KEYFRAME), features, make_keys(descriptor, model), descriptor.sketch
    keyframes, features, keys, sketch = map(read_only, arrays)
    return Footage(keyframes, features, keys, sketch, descriptor.header.layout.elements, descriptor.duration)


_prepared: WeakKeyDictionary[Descriptor, tuple[Model, Footage]] = WeakKeyDictionary()


def cached_footage(descriptor: Descriptor, model: Model) -> Footage:
    """Kept for as long as the descriptor lives, as one is often matched against many."""
    if descriptor not in _prepared or _prepared[descriptor][0] is not model:
        _prepared[descriptor] = model, make_footage(descriptor, model)
    return _prepared[descriptor][1]
