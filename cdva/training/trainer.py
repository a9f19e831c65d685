"""From photographs or videos to a model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bitstream import FEATURE, tsqc
from cdva.features.selection import rank_by_curves
from cdva.media.source import frames_shown, open_source
from cdva.model import COMPONENTS, Model
from cdva.training.codebook import learn_centres, learn_rank_weights, learn_whitening
from cdva.training.pairs import gather_sample
from cdva.training.projection import discriminants, symmetric_mean
from cdva.training.relevance import learn_relevance
from cdva.training.warps import WarpedPair, warp

CLUSTERS = 64
FEATURES = 300
SIDE = 640
VIDEO_PERIOD = 1.0  # seconds between the frames of a video that count as photographs
MOST_PHOTOS = 2000  # more are thinned evenly: they would cost memory and teach so small a model nothing


def thinned(photos: Sequence[Path]) -> Sequence[Path]:
    return photos[:: -(-len(photos) // MOST_PHOTOS)]


def warped_pairs(
    photos: Sequence[Path], rng: np.random.Generator, advance: Callable[[], None] = lambda: None
) -> Iterator[WarpedPair]:
    """A photograph gives one. A video gives a frame every second, up to its share of all."""
    for photo in photos:
        with open_source(photo, skip_unreferenced=True) as source:
            times = (number * VIDEO_PERIOD for number in range(MOST_PHOTOS // len(photos) or 1))
            for time, frame in frames_shown(source, times):
                if time >= source.duration:
                    break
                grey = frame.grey(SIDE).pixels
                yield grey, *warp(grey, rng)
        advance()


def train(photos: Sequence[Path], seed: int = 0, advance: Callable[[], None] = lambda: None) -> Model:
    """Learn selection, then aggregation of what it selects. `advance` is called twice for each file."""
    rng = np.random.default_rng(seed)
    knots, values = learn_relevance(warped_pairs(photos, rng, advance))
    sample = gather_sample(warped_pairs(photos, rng, advance), partial(rank_by_curves, knots, values), FEATURES)

    (even_variances, even), (odd_variances, odd) = discriminants(sample, 1), discriminants(sample, -1)
    strongest = np.argsort(-np.concatenate([even_variances, odd_variances]), kind="stable")[:COMPONENTS]
    projection = np.ascontiguousarray(np.hstack([even, odd])[:, strongest], np.float32)
    parity = np.where(strongest < len(even_variances), 1, -1).astype(np.float32)
    mean = symmetric_mean(sample)
    components, first, second = ((v - mean) @ projection for v in (sample.vectors, sample.first, sample.second))

    centres = learn_centres(components, parity, CLUSTERS, rng)
    rank_weights = learn_rank_weights(first, second, centres, parity)
    residual_means, whitening = learn_whitening(components, centres, parity, rank_weights)

    coded = np.empty(len(components), FEATURE)
    tsqc.quantise(sample.vectors, tsqc.ELEMENTS, coded)
    codes = tsqc.ternary_values(coded).astype(np.float32)
    moments = (np.asarray(codes.T @ other / len(codes), np.float32) for other in (codes, components))
    return Model(knots, values, mean, projection, parity, centres, rank_weights, residual_means, whitening, *moments)
