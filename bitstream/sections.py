"""The container: a signature, then sections that each carry a length and a checksum."""

import zlib

from bitstring import Bits, pack

from bitstream.errors import BitstreamError, require

MAGIC = b"\x89CDVA"
FORMAT_VERSION = 1
PREAMBLE_BYTES = len(MAGIC) + 2  # with the version and the number of sections
SECTION_OVERHEAD = 9  # tag, length, checksum


def join_sections(sections: dict[bytes, bytes]) -> bytes:
    parts = [MAGIC, pack("u8, u8", FORMAT_VERSION, len(sections)).to_bytes()]
    for tag, payload in sections.items():
        opening = pack("bytes1, u32", tag, len(payload)).to_bytes()
        parts += [opening, payload, pack("u32", zlib.crc32(payload, zlib.crc32(opening))).to_bytes()]
    return b"".join(parts)


def split_sections(data: bytes) -> dict[bytes, memoryview]:
    """Payloads by tag, once every length and checksum is found right."""
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise BitstreamError("not a cdva descriptor", "foreign")
    view, position = memoryview(data), len(MAGIC)

    def take(count: int) -> memoryview:
        nonlocal position
        position += count
        if position > len(view):
            raise BitstreamError("the descriptor is cut short", "truncated")
        return view[position - count : position]

    version, count = take(2)
    if version != FORMAT_VERSION:
        raise BitstreamError(
            f"the descriptor has format version {version}; this release reads {FORMAT_VERSION}", "version"
        )
    sections: dict[bytes, memoryview] = {}
    for _ in range(count):
        opening = bytes(take(5))
        tag, length = Bits.from_bytes(opening).unpack("bytes1, u32")
        payload = take(length)
        if int.from_bytes(take(4)) != zlib.crc32(payload, zlib.crc32(opening)):
            raise BitstreamError("the descriptor is damaged: a checksum is wrong", "damaged")
        require(tag not in sections, "a section occurs twice")
        sections[tag] = payload
    if position != len(view):
        raise BitstreamError("the descriptor is damaged: bytes follow its last section", "damaged")
    return sections
