"""Extraction as a job, and whether it is needed."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bitstream import BitstreamError, Descriptor, Header, decode
from bitstream.files import replacing
from bitstream.syntax import read_header
from cdva.deep.network import network_folder
from cdva.errors import CdvaError, DescriptorError
from cdva.media.fingerprint import GLANCE_BYTES, fingerprint, glance
from cdva.media.inputs import descriptor_path, is_descriptor
from cdva.model import Model, global_identity
from cdva.results import Region
from cdva.settings import Settings
from cdva.stages import stage_path


@dataclass(frozen=True)
class Describe:
    """Call it on a video, a picture or a descriptor to get the bitstream."""

    settings: Settings
    model: Model
    threads: int = 1  # of the decoder; 0 for every core
    region: Region | None = None  # of a query: the pixels that features are taken from
    folder: str = field(default_factory=os.getcwd)  # that relative paths start from

    def __post_init__(self) -> None:
        """Say what is wrong with the settings once, and fetch a network once, before any worker starts."""
        chosen = self.settings.extraction
        for kind in ("sampler", "detector", "selector", "aggregator"):
            stage_path(kind, getattr(chosen, kind))
        if chosen.deep:
            network_folder(chosen.network)

    def __call__(self, path: Path) -> bytes:
        if not path.is_absolute() and os.getcwd() != self.folder:  # a worker on a cluster
            path = self.folder / path
        if is_descriptor(path):
            return path.read_bytes()
        if not self.region and self.is_current(path, descriptor_path(path)):
            return descriptor_path(path).read_bytes()
        from cdva.extractor import Extractor

        return Extractor(self.settings, self.model).extract(path, self.threads, self.region)

    @property
    def recipe(self) -> bytes:
        """What `recipe_of` gives for a descriptor that this makes."""
        chosen = self.settings.extraction
        return _recipe(self.settings.rate, chosen.digest, global_identity(self.model, chosen.aggregator))

    def is_current(self, source: Path, target: Path) -> bool:
        """Whether `target` holds what this would make of `source` now."""
        try:
            if not target.is_file() or not is_descriptor(target):
                return False
            header = read_header(target.read_bytes())
            if recipe_of(header) != self.recipe or header.source[:GLANCE_BYTES] != glance(source):
                return False
            status = source.stat()
            untouched = max(status.st_mtime_ns, status.st_ctime_ns) < target.stat().st_mtime_ns
            return untouched or header.source == fingerprint(source)
        except (OSError, BitstreamError, CdvaError):
            return False


def recipe_of(header: Header) -> bytes:
    """How a descriptor was made."""
    return _recipe(header.rate, header.settings, header.model)


def _recipe(rate: int, settings: bytes, model: bytes) -> bytes:
    return rate.to_bytes(4) + settings + model


def require_replaceable(target: Path) -> None:
    """Only a descriptor, or an empty file, may be written over."""
    if target.is_symlink() and not target.exists():
        raise CdvaError(f"{target}: a link is in the way")
    if target.exists() and not (target.is_file() and (not target.stat().st_size or is_descriptor(target))):
        raise CdvaError(f"{target}: it is not a cdva descriptor, so it is not overwritten")


def write_descriptor(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        file.write(data)


def decode_named(data: bytes, name: object) -> Descriptor:
    """Decode a bitstream; an error names where it came from."""
    try:
        return decode(data)
    except BitstreamError as error:
        raise DescriptorError(f"{name}: {error}") from None
