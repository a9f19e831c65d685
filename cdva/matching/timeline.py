"""From matching keyframe pairs to the list of shared stretches."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cdva.matching.evidence import Evidence
from cdva.matching.extent import Extents, Stretch
from cdva.matching.widening import widened
from cdva.results import Basis, Interval, Segment

MARGIN = 3.0  # seconds; a keyframe this near to a stretch of the reference is of that stretch
REPEAT_MOTION = 0.85  # a second place in the reference must be a clear copy, not another shot of the same scene,
REPEAT_SHARE = 0.4  # and have this share of the first one's geometric score
JOIN = 0.7  # seconds of gap, or of slip between the two timelines, that two pieces of one stretch may have
SHORTEST = 0.15  # seconds


@dataclass(frozen=True)
class Weighed:
    """Evidence with a score for each of its rows."""

    evidence: Evidence
    extents: Extents
    by_geometry: NDArray[np.float64]
    scores: NDArray[np.float64]  # the same, unless the deep profile has a say

    @property
    def score(self) -> float:
        return float(self.scores.max())


@dataclass(frozen=True)
class _Found:
    stretch: Stretch
    score: float
    mirrored: bool
    verified: bool


def shared_segments(weighed: Weighed, threshold: float) -> tuple[Segment, ...]:
    """One segment for each stretch, best first. The strongest pair that is not yet explained starts the next."""
    evidence, scores = weighed.evidence, weighed.scores
    passing = np.flatnonzero((scores >= threshold) & (scores > 0))
    verified = weighed.by_geometry >= threshold
    rows = passing[np.lexsort((-scores[passing], ~verified[passing]))]
    here = evidence.query.keyframes["time"][evidence.pairs[rows, 0]]
    there = evidence.reference.keyframes["time"][evidence.pairs[rows, 1]]
    strength, mirrored = evidence.verdicts["score"][rows], evidence.verdicts["mirrored"][rows]
    settled, query_taken, reference_taken = (np.zeros(len(rows), np.bool_) for _ in range(3))
    found: list[_Found] = []
    taken = np.empty((0, 2))
    for seed in range(len(rows)):
        if settled[seed]:
            continue
        row = int(rows[seed])
        stretch = weighed.extents.of_copy(row) if verified[row] else weighed.extents.of_scene(row)
        stretch = widened(stretch, evidence.query, evidence.reference)
        in_query, in_reference = _within(here, stretch.query, 0), _within(there, stretch.reference, MARGIN)
        settled |= in_query & in_reference
        repeats = stretch.alignment is not None and stretch.alignment.motion >= REPEAT_MOTION
        if query_taken[seed] and not repeats:
            continue
        if not query_taken[seed]:
            stretch = _trimmed(stretch, float(here[seed]), taken)
        if stretch.query[1] - stretch.query[0] >= SHORTEST or not found:
            found.append(_Found(stretch, float(scores[row]), bool(mirrored[seed] & verified[row]), bool(verified[row])))
            taken = np.vstack([taken, stretch.query])
        query_taken |= in_query
        reference_taken |= in_reference
        settled |= query_taken & reference_taken
        settled |= in_query & (strength < REPEAT_SHARE * strength[seed] if repeats else True)
    segments = [
        Segment(f.stretch.query, f.stretch.reference, f.score, f.mirrored, f.stretch.copy, _basis(f.verified))
        for f in _joined(found)
    ]
    return tuple(sorted(segments, key=lambda segment: -segment.score))


def best_guess(weighed: Weighed) -> Segment:
    """The stretch around the best pair, for videos that do not match."""
    best = int(weighed.scores.argmax())
    scene, mirrored = weighed.extents.of_scene(best), bool(weighed.evidence.verdicts["mirrored"][best])
    basis = _basis(weighed.by_geometry[best] >= weighed.scores[best])
    return Segment(scene.query, scene.reference, weighed.score, mirrored, False, basis)


def _basis(verified: bool) -> Basis:
    return "geometry" if verified else "appearance"


def _within(times: NDArray[np.float64], interval: Interval, margin: float) -> NDArray[np.bool_]:
    return (times >= interval[0] - margin) & (times <= interval[1] + margin)


def _trimmed(stretch: Stretch, here: float, taken: NDArray[np.float64]) -> Stretch:
    """The part around `here` that no better stretch has."""
    start = float(taken[taken[:, 1] <= here, 1].max(initial=stretch.query[0]))
    end = float(taken[taken[:, 0] >= here, 0].min(initial=stretch.query[1]))
    reference = stretch.reference
    if stretch.alignment:
        ends = np.array([start, end])
        mapped = np.clip(stretch.alignment.to_reference(ends), *reference)
        first, last = np.where(ends == stretch.query, reference, mapped).tolist()
        reference = first, last
    return replace(stretch, query=(start, end), reference=reference)


def _joined(found: list[_Found]) -> list[_Found]:
    """Pieces that follow on in both videos become one."""
    closed: list[_Found] = []
    growing: list[_Found] = []
    for piece in sorted(found, key=lambda piece: piece.stretch.query):
        reachable = piece.stretch.query[0] - JOIN
        closed += [earlier for earlier in growing if earlier.stretch.query[1] < reachable]
        growing = [earlier for earlier in growing if earlier.stretch.query[1] >= reachable]
        for index, earlier in enumerate(growing):
            if _continues(earlier.stretch, piece.stretch):
                a, b, better = earlier.stretch, piece.stretch, max(earlier, piece, key=lambda f: f.score)
                stretch = Stretch(
                    _hull(a.query, b.query), _hull(a.reference, b.reference), b.alignment, a.copy or b.copy
                )
                growing[index] = replace(better, stretch=stretch, verified=earlier.verified or piece.verified)
                break
        else:
            growing.append(piece)
    return closed + growing


def _continues(a: Stretch, b: Stretch) -> bool:
    if a.alignment and b.alignment:
        return bool(
            abs(a.alignment.to_reference(b.query[0]) - b.reference[0]) <= JOIN + 0.1 * abs(b.query[0] - a.query[1])
        )
    return b.reference[0] - MARGIN <= a.reference[1] and a.reference[0] <= b.reference[1] + JOIN


def _hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])
