"""An index as one search sees it. Holds no database, so it can be sent to workers that share the storage."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cdva.archive.shard import Shard
from cdva.errors import ArchiveError


@dataclass(frozen=True)
class Part:
    """One shard, less the videos that have left the index."""

    path: Path
    keyframes: int
    hidden: frozenset[int]

    def __str__(self) -> str:
        return str(self.path)

    def __getstate__(self) -> dict[str, object]:
        return {"path": self.path, "keyframes": self.keyframes, "hidden": self.hidden}

    @cached_property
    def shard(self) -> Shard:
        return Shard(self.path)

    def open(self) -> Shard:
        """Map the file now, where its absence can only be damage."""
        try:
            return self.shard
        except FileNotFoundError:
            raise ArchiveError(f"{self.path}: this part of the index is missing; run cdva-index check") from None

    def live_runs(self) -> list[tuple[int, int]]:
        """The ranges of keyframe rows that are still in the index."""
        starts = self.shard.videos["keyframes"]
        gone: NDArray[np.intp] = np.flatnonzero(np.isin(self.shard.videos["id"][:-1], list(self.hidden)))
        edges = [0, *np.column_stack([starts[gone], starts[gone + 1]]).ravel().tolist(), int(starts[-1])]
        return [(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True) if last > first]
