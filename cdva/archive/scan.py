"""The global shortlist: the keys of an index that are nearest to each key of a query."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdva.aggregation.keys import hamming
from cdva.archive.snapshot import Part
from cdva.jobs.watchdog import sign_of_life
from cdva.kernels import kernel, read_only

# distance << 48 | video << 20 | keyframe: sorting these ranks the candidates, the same way however they are sharded.
Candidates = NDArray[np.int64]
VIDEO_BITS, KEYFRAME_BITS = 28, 20
BLOCK = 96  # keys that fit the fastest cache
NO_CANDIDATE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Scan:
    """A job: one query against one shard."""

    part: Part
    keys: NDArray[np.uint32]
    count: int

    def __str__(self) -> str:
        return str(self.part)

    def run(self) -> Candidates:
        """The `count` nearest of each key, in no order; shape (keys, count), padded with NO_CANDIDATE."""
        shard, heaps = self.part.shard, np.full((len(self.keys), self.count), NO_CANDIDATE)
        if shard.keys.shape[1] != self.keys.shape[1]:
            raise shard.damaged()
        starts = shard.videos["keyframes"]
        labels = np.repeat((shard.videos["id"][:-1] << KEYFRAME_BITS) - starts[:-1], np.diff(starts))
        labels += np.arange(len(labels))
        for first, last in self.part.live_runs():
            _scan(
                read_only(self.keys.view(np.uint64)), shard.keys[first:last].view(np.uint64), labels[first:last], heaps
            )
            sign_of_life()
        return heaps


def nearest_of(a: Candidates, b: Candidates) -> Candidates:
    """Merge the results of two scans."""
    return np.partition(np.hstack([a, b]), a.shape[1] - 1, axis=1)[:, : a.shape[1]]


def pairs_by_video(candidates: Candidates) -> dict[int, NDArray[np.int64]]:
    """For each video, rows of (query keyframe, its own keyframe)."""
    queries, _ = found = np.nonzero(candidates != NO_CANDIDATE)
    videos, keyframes = np.divmod(candidates[found] % (1 << VIDEO_BITS + KEYFRAME_BITS), 1 << KEYFRAME_BITS)
    order = np.argsort(videos, kind="stable")
    ids, firsts = np.unique(videos[order], return_index=True)
    pairs, edges = np.column_stack([queries, keyframes])[order], [*firsts.tolist(), len(order)]
    return {video: pairs[first:last] for video, first, last in zip(ids.tolist(), edges, edges[1:], strict=False)}


@kernel
def _scan(queries: NDArray[Any], keys: NDArray[Any], labels: NDArray[Any], heaps: NDArray[Any]) -> None:
    """Each row of `heaps` has its worst candidate first."""
    for block in range(0, len(keys), BLOCK):
        for i in range(len(queries)):
            worst = heaps[i, 0]
            for j in range(block, min(block + BLOCK, len(keys))):
                candidate = hamming(queries, i, keys, j) << VIDEO_BITS + KEYFRAME_BITS | labels[j]
                if candidate < worst:
                    at, child = 0, 1
                    while child < heaps.shape[1]:
                        child += child + 1 < heaps.shape[1] and heaps[i, child + 1] > heaps[i, child]
                        if heaps[i, child] <= candidate:
                            break
                        heaps[i, at], at, child = heaps[i, child], child, 2 * child + 1
                    heaps[i, at] = candidate
                    worst = heaps[i, 0]
