"""From a video or a picture to its bitstream."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bitstream import Header, Keyframe, Layout, Writer
from bitstream.descriptor import Features, GlobalCode
from bitstream.look_coding import RECORD
from bitstream.syntax import sketch_samples
from cdva.aggregation.rvdw import binarise
from cdva.deep.looker import Looker
from cdva.features.budget import fit_keyframe
from cdva.features.quantisation import quantise
from cdva.features.scale_space import build_scale_space
from cdva.features.sift import describe
from cdva.jobs.watchdog import still_working
from cdva.keyframes.sketch import Sketcher
from cdva.media.fingerprint import fingerprint
from cdva.media.region import region_window
from cdva.media.source import open_source
from cdva.model import Model, global_identity
from cdva.results import Region
from cdva.settings import Settings
from cdva.stages import Aggregator, Detector, Sampler, Selector, make_stage


class Extractor:
    """Holds a few seconds of frames and the bytes written so far, however long the video is."""

    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        chosen = settings.extraction
        self.layout = Layout(chosen.elements, len(model.centres), chosen.global_bits, chosen.sketch_side)
        self.sampler: Sampler = make_stage("sampler", chosen.sampler)
        self.detector: Detector = make_stage("detector", chosen.detector)
        self.selector: Selector = make_stage("selector", chosen.selector)
        self.aggregator: Aggregator = make_stage("aggregator", chosen.aggregator)

    def describe(self, grey: NDArray[np.uint8]) -> tuple[Features, GlobalCode]:
        """The local features of a picture, most relevant first, and its global descriptor."""
        chosen, space = self.settings.extraction, build_scale_space(grey)
        points = self.detector.detect(space)
        ranked = points[self.selector.rank(points, space.width, space.height, self.model)]
        described = describe(space, ranked, chosen.features)
        rows = self.aggregator.aggregate(described.vectors, self.model)
        return quantise(described, chosen.elements), binarise(rows, chosen.global_clusters, chosen.global_bits)

    def extract(self, path: Path, threads: int = 1, region: Region | None = None) -> bytes:
        """`threads` are the decoder's; with a `region`, only that part of each keyframe is described."""
        chosen = self.settings.extraction
        writer, looker = Writer(self.layout, chosen.deep), Looker(chosen.network) if chosen.deep else None
        sketcher, shot_is_open = Sketcher(writer), False
        with open_source(path, threads, chosen.skip_unreferenced) as source:
            for span in self.sampler.sample(sketcher.watch(still_working(source.frames())), self.settings):
                window = region_window(region, source.width, source.height) if region else None
                grey = span.frame.grey(chosen.largest_side, chosen.smallest_side, chosen.crop_bars, window)
                start = _ms(span.start)
                end = max(_ms(min(span.end, source.duration)), start + 1)
                placing = min(max(_ms(span.frame.time), start), end), start, end, span.opens_shot or not shot_is_open
                keyframe = Keyframe(*placing, grey.window, grey.size, *self.describe(grey.pixels))
                wanted = chosen.picture_bytes if source.picture else chosen.keyframe_bytes
                earned = self._earned(writer, end)
                looks = looker is not None and looker.wants(keyframe) and earned >= 3 * RECORD.itemsize
                budget = min(wanted, earned - looks * RECORD.itemsize)
                if record := fit_keyframe(keyframe, writer, budget, chosen.reuse_distance):
                    writer.add(record)
                    if looker and looks:
                        looker.look(span.frame, keyframe, writer)
                shot_is_open = record is not None
        origin = fingerprint(path), global_identity(self.model, chosen.aggregator), chosen.digest, self.settings.rate
        duration = max(_ms(source.duration), writer.last.end_ms if writer.last else 1)
        extent = source.width, source.height, duration, source.frame_count
        header = Header(*origin, *extent, source.picture, source.partial, self.layout)
        sketcher.finish(sketch_samples(header))
        return writer.finish(header, looker.finish(writer) if looker else None)

    def _earned(self, writer: Writer, until_ms: int) -> int:
        """The unspent bytes that the rate allows so far, so that the file keeps its bound wherever the video ends."""
        until_ms = max(until_ms, 1000)
        return self.settings.rate * until_ms // 1000 - writer.size_at_most(until_ms)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
