"""From a video or a picture to its bitstream."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bitstream import Header, Keyframe, Layout, Writer
from bitstream.descriptor import Features, GlobalCode
from bitstream.syntax import sketch_samples
from cdva.aggregation.rvdw import binarise
from cdva.features.budget import fit_keyframe
from cdva.features.quantisation import quantise
from cdva.features.scale_space import build_scale_space
from cdva.features.sift import describe
from cdva.jobs.watchdog import still_working
from cdva.keyframes.sketch import Sketcher
from cdva.media.source import open_source
from cdva.model import Model, global_identity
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

    def extract(self, path: Path, threads: int = 1) -> bytes:
        chosen, writer = self.settings.extraction, Writer(self.layout)
        sketcher, shot_is_open = Sketcher(writer), False
        with open_source(path, threads, chosen.skip_unreferenced) as source:
            for span in self.sampler.sample(sketcher.watch(still_working(source.frames())), self.settings):
                start, time, end = (_ms(t) for t in (span.start, span.frame.time, min(span.end, source.duration)))
                end = max(end, start + 1)
                grey = span.frame.grey(chosen.largest_side, chosen.smallest_side, chosen.crop_bars)
                opens_shot, size = span.opens_shot or not shot_is_open, grey.pixels.shape[::-1]
                keyframe = Keyframe(min(time, end), start, end, opens_shot, grey.window, size, *self.describe(grey.pixels))
                # What the rate allows up to this span's end, so the file keeps its bound wherever it stops.
                earned = self.settings.rate * max(end, 1000) // 1000 - writer.size_at_most(max(end, 1000))
                wanted = chosen.picture_bytes if source.picture else chosen.keyframe_bytes
                if record := fit_keyframe(keyframe, writer, min(earned, wanted), chosen.reuse_distance):
                    writer.add(record)
                shot_is_open = record is not None
        duration = max(_ms(source.duration), writer.last.end_ms if writer.last else 1)
        header = Header(
            global_identity(self.model, chosen.aggregator), chosen.digest, self.settings.rate, source.width, source.height,
            duration, source.frame_count, source.picture, source.partial, self.layout,
        )  # fmt: skip
        sketcher.finish(sketch_samples(header))
        return writer.finish(header)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
