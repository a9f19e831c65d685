"""The record of one keyframe: a few fields, then a range-coded stream."""

from dataclasses import dataclass, replace

import numpy as np
from bitstring import Reader, pack

from bitstream.descriptor import FEATURE, MAX_FEATURES, MAX_SIDE, Features, GlobalCode, Keyframe, Layout
from bitstream.entropy import Decoder, Encoder
from bitstream.errors import require
from bitstream.global_coding import decode_global, encode_global, no_global_code
from bitstream.local_coding import decode_features, encode_features

# Opens a shot; has its own window; has long times; overlaps the last span; new features; words of the stream.
_FIELDS = "bool, bool, bool, bool, u10, u13"
_SHORT_TIMES, _LONG_TIMES = "u11, u13, u13", "u30, u30, u30"  # ms since the last span, up to the keyframe, and after it
_WINDOW = "u8, u8, u8, u8, u10, u10"
SMALLEST_RECORD = 8  # bytes


@dataclass(frozen=True)
class Record:
    """A coded keyframe."""

    data: bytes
    keyframe: Keyframe  # as a decoder will give it
    new_features: int


def coding_context(previous: Keyframe | None, opens_shot: bool, layout: Layout) -> tuple[Features, GlobalCode]:
    """What a keyframe is coded against: nothing, if it opens a shot."""
    if previous is None or opens_shot:
        return np.empty(0, FEATURE), no_global_code(layout)
    return previous.features, previous.global_code


def _origin(previous: Keyframe | None, overlaps: bool) -> int:
    """The time that a keyframe's start is counted from."""
    if previous is None:
        return 0
    return previous.start_ms if overlaps else previous.end_ms


def encode_keyframe(keyframe: Keyframe, previous: Keyframe | None, layout: Layout) -> Record:
    earlier_features, earlier_global = coding_context(previous, keyframe.opens_shot, layout)
    encoder = Encoder()
    features, new = encode_features(encoder, keyframe.features, earlier_features, keyframe.size, layout.elements)
    encode_global(encoder, keyframe.global_code, earlier_global, layout)
    stream = encoder.finish()
    own_window = previous is None or (keyframe.window, keyframe.size) != (previous.window, previous.size)
    overlaps = previous is not None and keyframe.start_ms < previous.end_ms
    gap = keyframe.start_ms - _origin(previous, overlaps)
    times = gap, keyframe.time_ms - keyframe.start_ms, keyframe.end_ms - keyframe.time_ms
    long_times = times[0] >= 1 << 11 or max(times) >= 1 << 13
    fields = pack(_FIELDS, keyframe.opens_shot, own_window, long_times, overlaps, new, len(stream) // 4)
    fields += pack(_LONG_TIMES if long_times else _SHORT_TIMES, *times)
    if own_window:
        fields += pack(_WINDOW, *keyframe.window, *keyframe.size)
    return Record(fields.to_bytes() + stream, replace(keyframe, features=features), new)


def decode_keyframe(reader: Reader, previous: Keyframe | None, layout: Layout) -> Keyframe:
    opens_shot, own_window, long_times, overlaps, new, words = reader.read_list(_FIELDS)
    gap, lead, rest = reader.read_list(_LONG_TIMES if long_times else _SHORT_TIMES)
    require(previous or (opens_shot and own_window), "the first keyframe refers to an earlier one")
    require(not (overlaps and opens_shot), "a shot overlaps the one before")
    if previous and not own_window:
        window, size = previous.window, previous.size
    else:
        left, top, right, bottom, width, height = reader.read_list(_WINDOW)
        require(left < right and top < bottom, "a keyframe's window is empty")
        require(0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE, "a keyframe's size is out of range")
        window, size = (left, top, right, bottom), (width, height)
    reader.align()
    require(32 * words <= reader.remaining, "a keyframe runs past its section")
    require(new * layout.elements <= 32 * words, "a keyframe claims more features than it holds")
    decoder = Decoder(reader.read_bits(32 * words).to_bytes())
    earlier_features, earlier_global = coding_context(previous, opens_shot, layout)
    features = decode_features(decoder, new, earlier_features, size, layout.elements)
    require(len(features) <= MAX_FEATURES, "a keyframe has too many features")
    code = decode_global(decoder, earlier_global, layout)
    start = gap + _origin(previous, overlaps)
    return Keyframe(start + lead, start, start + lead + rest, opens_shot, window, size, features, code)
