"""What matching and retrieval answer."""

from dataclasses import dataclass
from typing import Any, Literal

Basis = Literal["geometry", "appearance"]  # verified correspondences, or only looking alike to the deep profile
Interval = tuple[float, float]
Region = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Segment:
    """A stretch that two videos share, in seconds from the first frame of each."""

    query: Interval
    reference: Interval
    score: float
    mirrored: bool
    copy: bool = False  # the very footage, and not only the same object or place
    basis: Basis = "geometry"
    query_timecode: tuple[str, str] = ("", "")  # the first frame, and the one after the last
    reference_timecode: tuple[str, str] = ("", "")

    def to_json(self) -> dict[str, Any]:
        times = {side: [round(time, 3) for time in getattr(self, side)] for side in ("query", "reference")}
        return times | {
            "score": significant(self.score),
            "mirrored": self.mirrored,
            "copy": self.copy,
            "basis": self.basis,
            "query_timecode": self.query_timecode,
            "reference_timecode": self.reference_timecode,
        }


@dataclass(frozen=True)
class Match:
    """`score` ranks every pair, matched or not; `segments` holds the stretches that pass the verdict, best first."""

    score: float
    matched: bool
    segments: tuple[Segment, ...] = ()
    guess: Segment | None = None  # the likeliest stretch, even if it does not pass

    @property
    def basis(self) -> Basis:
        """What the verdict rests on; without a match, what the score does."""
        stretches = self.segments or ([self.guess] if self.guess else [])
        return "appearance" if stretches and all(each.basis == "appearance" for each in stretches) else "geometry"

    def to_json(self) -> dict[str, Any]:
        segments = [segment.to_json() for segment in self.segments]
        return {"score": significant(self.score), "matched": self.matched, "basis": self.basis, "segments": segments}


@dataclass(frozen=True)
class Hit(Match):
    """A video of an index, and how a query matches it. `matched` allows for the size of the index."""

    reference: str = ""  # its path
    id: str = ""
    paths: tuple[str, ...] = ()  # all that it was added under


def significant(score: float) -> float:
    return float(f"{score:.6g}")
