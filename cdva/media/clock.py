"""Seconds from the first displayed frame, whatever a file's timestamps look like."""

LONGEST_STREAM_GAP = 10.0  # seconds; a longer leap in a broadcast stream is a splice, not a pause
LARGEST_JITTER = 0.5  # seconds that a timestamp may fall back and still belong to the same run
SMALLEST_STEP = 0.001


class Clock:
    """Follows timestamps while they rise, and the nominal rate where they are absent, stuck or start again."""

    def __init__(self, period: float, may_leap: bool) -> None:
        self._period = period
        self._longest_step = LONGEST_STREAM_GAP if may_leap else float("inf")
        self._origin: float | None = None
        self._stamp: float | None = None
        self.time = -period
        self.trusted = True  # whether every frame so far had a usable timestamp

    def advance(self, stamp: float | None) -> float:
        """The time of the next frame, always later than the last."""
        time = self.time + self._period
        if stamp is None or stamp == self._stamp:
            self.trusted = False
        elif self._origin is not None and -LARGEST_JITTER < stamp - self._origin - self.time < self._longest_step:
            time = max(stamp - self._origin, self.time + SMALLEST_STEP)
        else:
            self._origin = stamp - time
        self._stamp, self.time = stamp, time
        return time
