"""The bytes of the sketch: each cell as a coarse step from its value a fifth of a second before."""

import numpy as np
from numpy.typing import NDArray

from bitstream.descriptor import SKETCH_PERIOD_MS
from bitstream.entropy import Decoder, Encoder, Table
from bitstream.errors import require

FIRST_VALUE = 128
BLOCK = 512  # samples that are coded together, grouped by table

_SIZES = (0, 1, 2, 4, 7, 12, 20, 32, 50, 80, 128)
_STEPS = np.array([-size for size in _SIZES[:0:-1]] + list(_SIZES), np.int16)
_MIDPOINTS = (_STEPS[1:] + _STEPS[:-1]) / 2
_RANKS = [abs(symbol - len(_SIZES) + 1) for symbol in range(len(_STEPS))]
# Each larger step is rarer by a factor of so many 64ths; the last table is flat, which bounds the cost.
_TABLES = [Table(fall**r * 64 ** (len(_SIZES) - r) for r in _RANKS) for fall in (1, 4, 10, 18, 28, 40, 52, 64)]
_BITS = np.array([table.bits for table in _TABLES])
_DEAD_ZONE = 0.7  # grey levels; wider than rounding, so that a still cell does not dither


def worst_size(side: int, duration_ms: int) -> int:
    """The most bytes that the sketch of so long a video can take."""
    samples = duration_ms / SKETCH_PERIOD_MS + 1
    return int(samples * (side * side * 4.4 + 3.01) / 8) + 9 if side else 0


class SketchEncoder:
    """Takes samples as they come."""

    def __init__(self, side: int) -> None:
        self._values = np.full(side * side, FIRST_VALUE, np.int16)
        self._pending: list[NDArray[np.int64]] = []
        self._encoder = Encoder()
        self.samples = 0

    def add(self, sample: NDArray[np.float32]) -> None:
        """`sample` holds side x side grey levels from 0 to 255."""
        change = sample.ravel() - self._values
        symbols = _MIDPOINTS.searchsorted(change * (abs(change) > _DEAD_ZONE))
        self._values += _STEPS[symbols]
        self._pending.append(symbols)
        self.samples += 1
        if len(self._pending) == BLOCK:
            self._flush()

    def _flush(self) -> None:
        symbols = np.array(self._pending)
        choices = _BITS[:, symbols].sum(axis=2).argmin(axis=0)
        self._encoder.put_uniform(choices, len(_TABLES))
        for choice, table in enumerate(_TABLES):
            self._encoder.put(symbols[choices == choice], table)
        self._pending.clear()

    def finish(self) -> bytes:
        if self._pending:
            self._flush()
        return self._encoder.finish()


def decode_sketch(data: bytes | memoryview, samples: int, side: int) -> NDArray[np.uint8]:
    require(3 * samples <= 8 * len(data) + 64, "the sketch claims more samples than it holds")
    decoder = Decoder(data)
    sketch = np.empty((samples, side * side), np.uint8)
    values = np.full(side * side, FIRST_VALUE)
    for first in range(0, samples, BLOCK):
        choices = decoder.get_uniform(min(BLOCK, samples - first), len(_TABLES))
        counts = np.bincount(choices, minlength=len(_TABLES)) * side * side
        grouped = [decoder.get(count, table) for count, table in zip(counts.tolist(), _TABLES, strict=True)]
        steps = np.empty((len(choices), side * side), np.int16)
        steps[choices.argsort(kind="stable")] = _STEPS[np.concatenate(grouped)].reshape(steps.shape)
        block = values + steps.cumsum(axis=0)
        sketch[first : first + BLOCK], values = block.clip(0, 255), block[-1]
    return sketch.reshape(samples, side, side)
