"""The one error that reading a descriptor can give."""

from typing import Literal

Fault = Literal["foreign", "version", "truncated", "damaged", "unsupported", "invalid"]


class BitstreamError(ValueError):
    """The bytes are not a whole, undamaged descriptor that this release can read. docs/bitstream.md has the faults."""

    def __init__(self, message: str, fault: Fault = "invalid") -> None:
        super().__init__(message)
        self.fault = fault


def require(condition: object, rule: str) -> None:
    """Refuse a stream that breaks a rule of the format."""
    if not condition:
        raise BitstreamError(f"invalid descriptor: {rule}")
