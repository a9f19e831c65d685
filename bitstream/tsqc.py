"""Transform and ternary quantisation of RootSIFT (TSQC).

Mirroring a picture leaves the transform's 32 even outputs as they are and negates its 32 odd ones, so a mirrored
feature costs no bits. Each half is one 64-bit word: bit k says that value k is high, bit 32 + k that it is low. The
L1 distance of two codes is then a count of differing bits. A code of n elements keeps the first n/2 of each half.
"""

import numpy as np
from numpy.typing import NDArray

from bitstream.constants import CONSTANTS
from bitstream.descriptor import Features

ELEMENTS = 64
HALF = ELEMENTS // 2
FIXED_POINT = 4096
GROUP = 4  # values of each half in one symbol
SYMBOLS = 3 ** (2 * GROUP)

TRANSFORM = np.array(CONSTANTS["transform"], np.float32).reshape(128, ELEMENTS) / FIXED_POINT
LOWER = np.array(CONSTANTS["lower"], np.float32) / FIXED_POINT
UPPER = np.array(CONSTANTS["upper"], np.float32) / FIXED_POINT

_SHIFTS = np.arange(0, HALF, GROUP, dtype=np.uint64)
_DIGITS = np.arange(SYMBOLS)[:, None] // 3 ** np.arange(2 * GROUP) % 3  # 0 middle, 1 high, 2 low
_BITS = np.array([0, 1, 1 << HALF], np.uint64)[_DIGITS].reshape(SYMBOLS, 2, GROUP)
_EVEN_WORD, _ODD_WORD = (_BITS << np.arange(GROUP, dtype=np.uint64)).sum(axis=2, dtype=np.uint64).T.copy()
_BASE_3 = (np.arange(16)[:, None] >> np.arange(GROUP) & 1) @ 3 ** np.arange(GROUP)


def prefix_mask(elements: int) -> np.uint64:
    """The bits of either word that a code of so many elements uses."""
    plane = (1 << elements // 2) - 1
    return np.uint64(plane << HALF | plane)


def quantise(vectors: NDArray[np.float32], elements: int, out: Features) -> None:
    """Code RootSIFT vectors of shape (n, 128) into the `even` and `odd` fields of `out`."""
    values = vectors @ TRANSFORM
    planes = np.stack([(values > UPPER).reshape(-1, 2, HALF), (values < LOWER).reshape(-1, 2, HALF)], axis=2)
    words = np.packbits(planes, bitorder="little").view("<u8").reshape(-1, 2) & prefix_mask(elements)
    out["even"], out["odd"] = words.T


def ternary_values(features: Features) -> NDArray[np.int8]:
    """Codes as -1, 0 and 1, shape (n, 64), even half first. Elements that were not sent are 0."""
    words = np.column_stack([features["even"], features["odd"]])
    planes = np.unpackbits(words.view(np.uint8), bitorder="little").view(np.int8).reshape(-1, 2, 2, HALF)
    return np.asarray((planes[:, :, 0] - planes[:, :, 1]).reshape(-1, ELEMENTS))


def to_symbols(features: Features, elements: int) -> NDArray[np.int64]:
    """Eight values a symbol, in base 3, feature by feature."""
    shifts = _SHIFTS[: elements // (2 * GROUP)]

    def digits(words: NDArray[np.uint64]) -> NDArray[np.int64]:
        moved = (words[:, None] >> shifts).view(np.int64)
        return np.asarray(_BASE_3[moved & 15] + 2 * _BASE_3[moved >> HALF & 15])

    return np.ravel(digits(features["even"]) + 3**GROUP * digits(features["odd"]))


def from_symbols(symbols: NDArray[np.int32], elements: int, out: Features) -> None:
    """The inverse of `to_symbols`."""
    groups = symbols.reshape(len(out), elements // (2 * GROUP))
    places = np.uint64(1) << _SHIFTS[: groups.shape[1]]
    out["even"], out["odd"] = _EVEN_WORD.take(groups) @ places, _ODD_WORD.take(groups) @ places
