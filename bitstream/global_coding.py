"""The bytes of a global descriptor: which clusters it has, and their bits as changes to the keyframe before."""

import numpy as np
from numpy.typing import NDArray

from bitstream.descriptor import GlobalCode, Layout
from bitstream.entropy import Decoder, Encoder


def no_global_code(layout: Layout) -> GlobalCode:
    return GlobalCode(np.zeros(layout.clusters, np.bool_), np.zeros(layout.clusters, "<u4"))


def _bytes_of(bits: NDArray[np.uint32], layout: Layout) -> NDArray[np.uint8]:
    return bits.view(np.uint8).reshape(-1, 4)[:, : layout.cluster_bits // 8]


def encode_global(encoder: Encoder, code: GlobalCode, previous: GlobalCode, layout: Layout) -> None:
    encoder.put_flags(code.present ^ previous.present)
    changes = _bytes_of(code.bits ^ previous.bits, layout)
    encoder.put_bits(changes[code.present & previous.present])
    encoder.put_uniform(changes[code.present & ~previous.present], 256)


def decode_global(decoder: Decoder, previous: GlobalCode, layout: Layout) -> GlobalCode:
    present = decoder.get_flags(layout.clusters) ^ previous.present
    bits = previous.bits * present
    stored, width = _bytes_of(bits, layout), layout.cluster_bits // 8
    shared, fresh = (present & previous.present).nonzero()[0], (present & ~previous.present).nonzero()[0]
    stored[shared] ^= decoder.get_bits(len(shared) * width).reshape(-1, width)
    stored[fresh] = decoder.get_uniform(len(fresh) * width, 256).reshape(-1, width)
    return GlobalCode(present, bits)
