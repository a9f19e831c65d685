"""What a sampler gives: a keyframe and the time that it stands for."""

from dataclasses import dataclass

from cdva.media.frame import Frame

UNTIL_THE_END = float("inf")


@dataclass(frozen=True)
class Span:
    frame: Frame
    start: float
    end: float  # UNTIL_THE_END only once every frame has been read
    opens_shot: bool
