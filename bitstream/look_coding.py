"""The optional section of the deep profile: the network's identity, then a code for some of the keyframes."""

import numpy as np

from bitstream.descriptor import LOOK_BYTES, Looks
from bitstream.errors import require

IDENTITY_BYTES = 8
RECORD = np.dtype([("keyframe", ">u4"), ("code", "u1", LOOK_BYTES)])


def encode_looks(looks: Looks) -> bytes:
    records = np.empty(len(looks.keyframes), RECORD)
    records["keyframe"], records["code"] = looks.keyframes, looks.codes
    return looks.network + records.tobytes()


def decode_looks(data: memoryview, keyframes: int) -> Looks:
    require(len(data) % RECORD.itemsize == IDENTITY_BYTES, "the deep section has the wrong length")
    records = np.frombuffer(data, RECORD, offset=IDENTITY_BYTES)
    numbers = records["keyframe"].astype(np.int64)
    require((np.diff(numbers, prepend=-1, append=keyframes) > 0).all(), "the deep section names the wrong keyframes")
    return Looks(bytes(data[:IDENTITY_BYTES]), numbers, records["code"].copy())
