"""Opening a container so that only this one file is read, and refusing at once what is past the limits."""

from typing import Any, BinaryIO

import av

from bitstream.descriptor import MAX_DURATION_MS
from cdva.errors import MediaError

MAX_PIXELS = 16384 * 8192
TOO_LONG = f"it is longer than {MAX_DURATION_MS // 3_600_000} hours"
# Demuxers that follow names inside a file, or draw any text file as a video.
REFUSED_FORMATS = frozenset({"concat", "hls", "dash", "imf", "sdp", "tty", "bin", "xbin", "adf", "idf"})


class _Nameless:
    """Hides a file's name from FFmpeg, which would read patterns and protocols into it."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, OverflowError):  # a damaged index points anywhere
            return -1


def open_container(file: BinaryIO, name: str) -> av.container.InputContainer:
    # PyAV 18 raises on a tag that is not UTF-8 unless told otherwise; 19 neither raises nor takes the argument.
    lenient = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    allowed = ",".join(sorted(av.formats_available - REFUSED_FORMATS))
    options = {"protocol_whitelist": "none", "format_whitelist": allowed}
    arguments: dict[str, Any] = {"container_options": options, **lenient}
    try:
        container: av.container.InputContainer = av.open(_Nameless(file), "r", **arguments)
    except av.FFmpegError:
        raise MediaError(f"{name}: not a video or a picture that can be read") from None
    return container


def main_stream(container: av.container.InputContainer, name: str) -> av.VideoStream:
    """The largest moving picture."""
    moving = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if not (known := [stream for stream in moving if stream.codec_context]):
        raise MediaError(f"{name}: " + ("its video codec is unknown" if moving else "it holds no video"))
    return max(known, key=lambda stream: stream.codec_context.width * stream.codec_context.height)


def require_within_limits(stream: av.VideoStream, file: BinaryIO, name: str) -> None:
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise MediaError(f"{name}: its frames have more than {MAX_PIXELS:,} pixels")
    container: Any = stream.container
    if (container.duration or 0) / av.time_base * 1000 > MAX_DURATION_MS:
        position = file.tell()
        file.seek(0)
        with open_container(file, name) as probe:
            if _runs_past_the_limit(probe, stream.index):
                raise MediaError(f"{name}: {TOO_LONG}")
        file.seek(position)


def _runs_past_the_limit(container: av.container.InputContainer, index: int) -> bool:
    """A header's duration may be absurd, so only a frame that is really there counts."""
    stream = container.streams[index]
    last = (stream.start_time or 0) + int(MAX_DURATION_MS / 1000 / (stream.time_base or 1))
    try:
        container.seek(last, stream=stream)
        return any((packet.pts or 0) > last for packet in container.demux(stream))
    except (av.FFmpegError, IndexError, OverflowError):
        return False
