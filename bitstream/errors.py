"""The one error that reading a descriptor can give."""


class BitstreamError(ValueError):
    """The bytes are not a whole, undamaged descriptor that this release can read."""


def require(condition: object, fault: str) -> None:
    """Refuse a stream that breaks a rule of the format."""
    if not condition:
        raise BitstreamError(f"invalid descriptor: {fault}")
