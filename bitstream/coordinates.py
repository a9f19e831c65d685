"""Coordinate coding (D5.3, 7.1): which cells of a 3x3-pixel grid hold features, and how many each.

The histogram map is scanned column by column and sent as the runs of empty cells. That costs the same bits as
coding its column words, in a fifteenth of the symbols.
"""

import numpy as np
from numpy.typing import NDArray

from bitstream.constants import CONSTANTS
from bitstream.descriptor import GRID, Features
from bitstream.entropy import Decoder, Encoder, Table
from bitstream.errors import require

# Whether a feature shares the cell of the one before it: the paper's "more than 1, 2, ..." counts, one at a time.
_SHARES_CELL = Table(CONSTANTS["shares_cell"])
# A run is split so that its upper part, which this table codes, has much the same distribution at any density.
_RUN_UPPER = Table(CONSTANTS["run_upper"])
RUN_UPPER_SYMBOLS = len(_RUN_UPPER.parts)


def grid_shape(size: tuple[int, int]) -> tuple[int, int]:
    """Columns and rows of the grid over a picture of this width and height."""
    return -(-size[0] // GRID), -(-size[1] // GRID)


def cell_numbers(features: Features, size: tuple[int, int]) -> NDArray[np.int64]:
    """Each feature's place in the scan."""
    return np.asarray(features["x"].astype(np.int64) * grid_shape(size)[1] + features["y"])


def run_unit(size: tuple[int, int], occupied: int) -> int:
    """A quarter of the mean run, at least 2."""
    columns, rows = grid_shape(size)
    return max(2, columns * rows // (4 * occupied))


def encode_positions(encoder: Encoder, features: Features, size: tuple[int, int]) -> None:
    """Features must be in scan order, and there must be some."""
    steps = np.diff(cell_numbers(features, size), prepend=-1)
    encoder.put(steps[1:] == 0, _SHARES_CELL)
    runs = steps[steps > 0] - 1
    unit = run_unit(size, len(runs))
    upper, lower = np.divmod(runs, unit)
    longest = RUN_UPPER_SYMBOLS - 1
    encoder.put(np.minimum(upper, longest), _RUN_UPPER)
    encoder.put_uniform(upper[upper >= longest] - longest, 1 << 15)
    encoder.put_uniform(lower, unit)


def decode_positions(decoder: Decoder, size: tuple[int, int], out: Features) -> None:
    moves_on = np.ones(len(out), np.bool_)
    moves_on[1:] = decoder.get(len(out) - 1, _SHARES_CELL) == 0
    occupied = int(np.count_nonzero(moves_on))
    unit = run_unit(size, occupied)
    upper = decoder.get(occupied, _RUN_UPPER).astype(np.int64)
    escaped = upper == RUN_UPPER_SYMBOLS - 1
    upper[escaped] += decoder.get_uniform(int(np.count_nonzero(escaped)), 1 << 15)
    steps = np.zeros(len(out), np.int64)
    steps[moves_on] = upper * unit + decoder.get_uniform(occupied, unit) + 1
    cells = steps.cumsum() - 1
    columns, rows = grid_shape(size)
    require(cells[-1] < columns * rows, "a feature lies outside its picture")
    out["x"], out["y"] = np.divmod(cells, rows)
