"""One call for each common job."""

import os
from pathlib import Path

import bitstream
from bitstream import Descriptor
from cdva.errors import DescriptorError
from cdva.jobs.extraction import Describe, decode_named
from cdva.media.inputs import require_file
from cdva.model import ModelLike, load_model
from cdva.results import Match
from cdva.settings import DEFAULT_RATE, Config, make_settings

__all__ = ["Descriptor", "Input", "describe_input", "extract", "load", "match", "match_descriptors"]

Input = Descriptor | str | os.PathLike[str]


def extract(
    source: str | os.PathLike[str],
    rate: str = DEFAULT_RATE,
    *,
    deep: bool | None = None,
    network: str | os.PathLike[str] | None = None,
    keyframes: str | None = None,
    model: ModelLike = None,
    config: Config = None,
) -> Descriptor:
    """Describe a video or a picture in at most `rate` bytes a second: 1K, 4K, 16K, 64K or 256K.

    `deep` adds what a pretrained `network` sees, and needs the extra [deep].
    `keyframes` names a sampler; `config` is a preset's name, a YAML file or a dict of settings.
    """
    return describe_input(
        source,
        Describe(
            make_settings(rate, config, sampler=keyframes, deep=deep, network=network), load_model(model), threads=0
        ),
    )


def load(path: str | os.PathLike[str]) -> Descriptor:
    """Read a descriptor that was saved."""
    require_file(Path(path))
    try:
        return bitstream.load(path)
    except bitstream.BitstreamError as error:
        raise DescriptorError(str(error)) from None


def match(
    query: Input,
    reference: Input,
    *,
    threshold: float | None = None,
    deep: bool | None = None,
    model: ModelLike = None,
    config: Config = None,
) -> Match:
    """Whether two videos or pictures show the same footage, object or place, and when.

    `threshold` is the score from which they count as matched: 30 lets one unrelated pair in a thousand through, 40 one
    in ten thousand. `deep` is for inputs that are not descriptors yet.
    """
    describe = Describe(make_settings(config=config, threshold=threshold, deep=deep), load_model(model), threads=0)
    return match_descriptors(describe_input(query, describe), describe_input(reference, describe), describe)


def match_descriptors(query: Descriptor, reference: Descriptor, describe: Describe) -> Match:
    from cdva.matcher import Matcher
    from cdva.matching.footage import cached_footage

    sides = (cached_footage(side, describe.model) for side in (query, reference))
    return Matcher(describe.settings.matching).match(*sides)


def describe_input(source: Input, describe: Describe) -> Descriptor:
    return source if isinstance(source, Descriptor) else decode_named(describe(Path(source)), os.fspath(source))
