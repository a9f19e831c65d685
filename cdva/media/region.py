"""A part of a frame, as a user gives it."""

import math

from bitstream.descriptor import WINDOW_UNITS, Window
from cdva.errors import SettingsError
from cdva.results import Region


def region_shares(region: Region, width: int, height: int) -> Region:
    """From displayed pixels to shares of the frame. A region may stick out of the frame, but must meet it."""
    left, top, right, bottom = region
    if not (left < right and top < bottom and left < width and top < height and right > 0 and bottom > 0):
        raise SettingsError(
            f"the region {left:g},{top:g},{right:g},{bottom:g} is no part of the {width}x{height} query"
        )
    return max(0, left / width), max(0, top / height), min(1, right / width), min(1, bottom / height)


def region_window(region: Region, width: int, height: int) -> Window:
    left, top, right, bottom = (share * WINDOW_UNITS for share in region_shares(region, width, height))
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
