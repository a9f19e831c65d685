"""Keyframes by change of the colour histogram (D5.3, 4.1.2 and 7.2)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cdva.keyframes.shots import Role, thumbnail_change, with_roles
from cdva.keyframes.spans import UNTIL_THE_END, Span
from cdva.media.frame import Frame
from cdva.settings import RATES, Extraction, Settings

CANDIDATE_STEP = 0.23  # seconds between the frames that are kept in memory as possible keyframes
SHORTEST_TAIL = 0.4  # of the longest span: the end of a shot that is shorter joins the span before


def histogram_distance(a: Frame, b: Frame) -> float:
    """The sum over red, green and blue of the Euclidean distances, from 0 to 4.24."""
    return float(np.sqrt(((a.histograms - b.histograms) ** 2).sum(axis=1)).sum())


def _layout_change(a: Frame, b: Frame) -> float:
    """A pan over like colours leaves the histogram alone, but not the thumbnail. About 1 for unrelated frames."""
    pair = np.array([a.thumbnail.ravel(), b.thumbnail.ravel()])
    pair -= pair.mean(axis=1, keepdims=True)
    (aa, ab), (_, bb) = (pair @ pair.T / pair.shape[1]).tolist()
    return float(thumbnail_change(aa, bb, ab))


@dataclass
class _Draft:
    """A span that may still grow."""

    start: float
    opens_shot: bool
    candidates: list[Frame] = field(default_factory=list)

    def add(self, frame: Frame, earliest_start: float) -> None:
        """A span's middle only moves on, so frames behind it are let go, but for the first, which is compared with."""
        self.candidates.append(frame)
        while len(self.candidates) > 2 and self.candidates[2].time <= (earliest_start + frame.time) / 2:
            del self.candidates[1]

    def finish(self, end: float) -> Iterator[Span]:
        """The frame in the middle is the nearest to all that the span stands for. A flash of a shot has none."""
        if self.candidates:
            middle = (self.start + (self.candidates[-1].time if end == UNTIL_THE_END else end)) / 2
            yield Span(min(self.candidates, key=lambda f: abs(f.time - middle)), self.start, end, self.opens_shot)

    def is_over(self, frame: Frame, settings: Extraction) -> bool:
        age = frame.time - self.start
        if not self.candidates or age < settings.shortest_span:
            return False
        first = self.candidates[0]
        return (
            age >= settings.longest_span
            or histogram_distance(first, frame) > settings.histogram_threshold
            or _layout_change(first, frame) > settings.layout_threshold
        )


class HistogramSampler:
    """The default sampler: splits shots into spans of little change, and takes the middle frame of each."""

    def sample(self, frames: Iterable[Frame], settings: Settings) -> Iterator[Span]:
        drafts: list[_Draft] = []  # the span in hand, after the one before it while the two may yet be joined
        tail = min(settings.extraction.shortest_span, SHORTEST_TAIL * settings.extraction.longest_span)
        for time, frame, role in with_roles(_thin(frames)):
            if len(drafts) == 2 and time - drafts[1].start >= tail:
                yield from drafts.pop(0).finish(drafts[0].start)
            if role != Role.CONTINUES:
                yield from _joined(drafts).finish(time)
                drafts = [_Draft(time, True)] if role == Role.OPENS else []
            elif frame and len(drafts) == 1 and drafts[0].is_over(frame, settings.extraction):
                drafts.append(_Draft(time, False))
            if frame and drafts:
                drafts[-1].add(frame, drafts[0].start)
        yield from _joined(drafts).finish(UNTIL_THE_END)


def _joined(drafts: list[_Draft]) -> _Draft:
    if not drafts:
        return _Draft(0, True)
    return _Draft(drafts[0].start, drafts[0].opens_shot, [frame for draft in drafts for frame in draft.candidates])


def _thin(frames: Iterable[Frame]) -> Iterator[tuple[float, NDArray[np.float32], Frame | None]]:
    """Every frame's thumbnail, but only some of the frames."""
    due = 0.0
    for frame in frames:
        kept = frame.time >= due
        due = frame.time + CANDIDATE_STEP if kept else due
        yield frame.time, frame.thumbnail, frame if kept else None


class PaperSampler:
    """D5.3 as printed: one frame in nine is looked at, and kept if its colours differ enough from the last one kept."""

    def sample(self, frames: Iterable[Frame], settings: Settings) -> Iterator[Span]:
        step = {RATES["64K"]: 7, RATES["256K"]: 5}.get(settings.rate, 9)
        keyframe, start, group_start = None, 0.0, 0.0
        for index, frame in enumerate(frames):
            if index % step == 0:
                group_start = frame.time
            if keyframe is None or index <= step // 2:
                keyframe = frame
            elif index % step == step // 2 and (
                histogram_distance(keyframe, frame) > settings.extraction.histogram_threshold
            ):
                yield Span(keyframe, start, group_start, True)
                keyframe, start = frame, group_start
        if keyframe:
            yield Span(keyframe, start, UNTIL_THE_END, True)
