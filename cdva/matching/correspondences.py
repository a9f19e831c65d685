"""Nearest neighbours between the ternary codes of two keyframes, plain and mirrored, and the ratio test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitstream import tsqc
from bitstream.descriptor import Features
from cdva.kernels import kernel, popcount, read_only

# A neighbour is one integer, distance << SHIFT | index, so that one minimum finds both.
SHIFT = 10
INDEX = (1 << SHIFT) - 1
NOBODY = 1 << 20
NEAREST, SECOND = 0, 1


def mutual_neighbours(a: Features, b: Features) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]:
    """Indices into `a` and `b` of the features that are each other's nearest, unmirrored, and their distances."""
    of_a, of_b = neighbours(read_only(a), read_only(b), tsqc.prefix_mask(tsqc.ELEMENTS))
    nearest = of_a[0, NEAREST, : len(a) if len(b) else 0]
    mutual = np.flatnonzero(of_b[0, NEAREST, nearest & INDEX] & INDEX == np.arange(len(nearest)))
    return mutual, nearest[mutual] & INDEX, nearest[mutual] >> SHIFT


@kernel
def neighbours(a: Features, b: Features, mask: np.uint64) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The two nearest of each feature among the other side's, by L1 distance on the elements in `mask`.

    Both results have shape (2, 2, n): with `a` as it is or mirrored; nearest or second; feature.
    """
    of_a, of_b = np.full((2, 2, len(a)), NOBODY, np.int32), np.full((2, 2, len(b)), NOBODY, np.int32)
    evens, odds = np.empty(len(b), np.uint64), np.empty(len(b), np.uint64)
    for j in range(len(b)):
        evens[j], odds[j] = b[j]["even"] & mask, b[j]["odd"] & mask
    plain, mirrored = np.empty(len(b), np.int32), np.empty(len(b), np.int32)
    for i in range(len(a) if len(b) else 0):
        even, odd = a[i]["even"] & mask, a[i]["odd"] & mask
        negated = odd << np.uint64(32) | odd >> np.uint64(32)
        for j in range(len(b)):
            shared = popcount(even ^ evens[j])
            plain[j], mirrored[j] = shared + popcount(odd ^ odds[j]), shared + popcount(negated ^ odds[j])
        for side, distances in enumerate((plain, mirrored)):
            nearest, second = of_b[side, NEAREST], of_b[side, SECOND]
            best = next_best = np.int32(NOBODY)
            for j in range(len(b)):
                offer = np.int32(distances[j] << SHIFT | i)
                second[j] = min(second[j], max(nearest[j], offer))
                nearest[j] = min(nearest[j], offer)
                best = min(best, np.int32(distances[j] << SHIFT | j))
            distances[best & INDEX] = NOBODY >> SHIFT
            for j in range(len(b)):
                next_best = min(next_best, np.int32(distances[j] << SHIFT | j))
            of_a[side, NEAREST, i], of_a[side, SECOND, i] = best, next_best
    return of_a, of_b


@kernel
def candidates(of_a: NDArray[Any], of_b: NDArray[Any]) -> NDArray[np.int32]:
    """Pairs in which either feature is the other's nearest, from one handedness of `neighbours`.

    Rows hold: index in a, index in b, their distance, and the distance to a's and to b's nearest other feature.
    """
    count_a, count_b = of_a.shape[1], of_b.shape[1]
    rows, count = np.empty((count_a + count_b, 5), np.int32), 0
    for k in range(count_a + count_b):
        chosen = of_a[NEAREST, k] if k < count_a else of_b[NEAREST, k - count_a]
        i, j = (k, chosen & INDEX) if k < count_a else (chosen & INDEX, k - count_a)
        a_chose, b_chose = of_a[NEAREST, i] & INDEX == j, of_b[NEAREST, j] & INDEX == i
        if k < count_a or not a_chose:
            rows[count, 0], rows[count, 1], rows[count, 2] = i, j, chosen >> SHIFT
            rows[count, 3], rows[count, 4] = of_a[int(a_chose), i] >> SHIFT, of_b[int(b_chose), j] >> SHIFT
            count += 1
    return rows[:count]
