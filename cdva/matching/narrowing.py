"""Cutting a query down to a range of time, or to a region of its frames."""

from dataclasses import replace

import numpy as np

from bitstream import Descriptor, Header
from bitstream.descriptor import GRID
from cdva.aggregation.keys import key_from_features
from cdva.errors import SettingsError
from cdva.kernels import read_only
from cdva.matching.footage import Footage, frame_places, make_footage
from cdva.media.region import region_shares
from cdva.model import Model
from cdva.results import Interval, Region


def query_footage(descriptor: Descriptor, model: Model, during: Interval | None, region: Region | None) -> Footage:
    footage = make_footage(descriptor, model)
    footage = footage if during is None else _during(footage, during)
    return footage if region is None else _within(footage, region, descriptor.header, model)


def _during(footage: Footage, interval: Interval) -> Footage:
    """Only the keyframes whose spans meet the interval, and only those parts of their spans."""
    start, end = interval
    if not 0 <= start < end or start >= footage.duration:
        raise SettingsError(f"the range from {start:g} to {end:g} s is not within the query's {footage.duration:g} s")
    kept = (footage.keyframes["end"] > start) & (footage.keyframes["start"] < end)
    keyframes = footage.keyframes[kept]
    for name in ("time", "start", "end"):
        keyframes[name] = keyframes[name].clip(start, end)
    keyframes["shot"] -= keyframes["shot"][:1]
    return replace(footage, keyframes=read_only(keyframes), keys=read_only(footage.keys[kept]), limits=interval)


def _within(footage: Footage, region: Region, header: Header, model: Model) -> Footage:
    """Only the features inside a region, given in displayed pixels, and keys made from those alone."""
    left, top, right, bottom = region_shares(region, header.width, header.height)
    keyframes, keys, chosen = footage.keyframes.copy(), footage.keys.copy(), [footage.features[:0]]
    for number, keyframe in enumerate(footage.keyframes):
        features = footage.features_of(number)
        x, y = frame_places(keyframe, GRID * (features["x"] + 0.5), GRID * (features["y"] + 0.5))
        chosen.append(features[(x >= left) & (x <= right) & (y >= top) & (y <= bottom)])
        keyframes["count"][number] = len(chosen[-1])
        if len(chosen[-1]) < len(features):
            keys[number] = key_from_features(chosen[-1], footage.elements, model)
    keyframes["first"] = np.cumsum(keyframes["count"]) - keyframes["count"]
    # The whole frame's sketch and look would contradict a match of the region alone.
    sketch = read_only(np.empty((0, 0, 0), np.uint8))
    return replace(
        footage,
        keyframes=read_only(keyframes),
        features=read_only(np.concatenate(chosen)),
        keys=read_only(keys),
        sketch=sketch,
        network=0,
    )
