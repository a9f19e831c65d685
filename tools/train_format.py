"""Train the constants of the format: TSQC's transform and thresholds, and the entropy tables.

    python tools/train_format.py PHOTOS

This rewrites bitstream/constants.json, after which no stored descriptor can be read: it starts a new format version.
Run cdva-train afterwards, because a model holds statistics of the ternary codes.
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bitstream import constants, coordinates, tsqc
from bitstream.descriptor import ANGLES, SCALES
from cdva.features.quantisation import quantise
from cdva.media.inputs import find_inputs
from cdva.training.pairs import Sample, features_of, gather_sample
from cdva.training.projection import discriminants
from cdva.training.relevance import untrained_ranking
from cdva.training.trainer import warped_pairs

# Each half's directions are mixed within these blocks, so that its values weigh the same and a prefix still holds
# the strongest directions.
BLOCKS = (20, 12)
MIDDLE_SHARE = 1 / 3
FEATURES = 220


def learn_tsqc(sample: Sample, rng: np.random.Generator) -> dict[str, NDArray[np.float64]]:
    columns = []
    for parity in (1, -1):
        blocks = np.split(discriminants(sample, parity)[1][:, : tsqc.HALF], np.cumsum(BLOCKS)[:-1], axis=1)
        columns += [
            b @ np.linalg.qr(rng.standard_normal((size, size)))[0] for b, size in zip(blocks, BLOCKS, strict=True)
        ]
    transform = np.hstack(columns)
    transform = np.rint(transform / np.abs(transform).max() * tsqc.FIXED_POINT)
    values = sample.vectors @ transform
    lower, upper = np.quantile(values, [0.5 - MIDDLE_SHARE / 2, 0.5 + MIDDLE_SHARE / 2], axis=0)
    upper[tsqc.HALF :] = np.quantile(np.abs(values[:, tsqc.HALF :]), MIDDLE_SHARE, axis=0)
    lower[tsqc.HALF :] = -upper[tsqc.HALF :]
    return {"transform": transform, "lower": lower, "upper": upper}


def count_symbols(photos: list[Path], rng: np.random.Generator) -> dict[str, NDArray[np.float64]]:
    sizes = {"scale": SCALES, "angle": ANGLES, "shares_cell": 2, "run_upper": coordinates.RUN_UPPER_SYMBOLS}
    counts = {name: np.full(size, 10.0) for name, size in sizes.items()}
    for grey, _, _ in warped_pairs(photos, rng):
        features = quantise(features_of(grey, untrained_ranking, FEATURES), tsqc.ELEMENTS)
        size = grey.shape[1], grey.shape[0]
        steps = np.diff(np.sort(coordinates.cell_numbers(features, size)), prepend=-1)
        runs = steps[steps > 0] - 1
        upper = np.minimum(runs // coordinates.run_unit(size, len(runs)), sizes["run_upper"] - 1)
        seen = {
            "scale": features["scale"],
            "angle": features["angle"],
            "shares_cell": steps[1:] == 0,
            "run_upper": upper,
        }
        for name, symbols in seen.items():
            counts[name] += np.bincount(symbols, minlength=sizes[name])
    return counts


def main() -> None:
    photos, rng = [found.path for found in find_inputs([Path(sys.argv[1])])], np.random.default_rng(0)
    sample = gather_sample(warped_pairs(photos * 2, rng), untrained_ranking, 300)
    arrays = learn_tsqc(sample, rng) | count_symbols(photos, rng)
    lines = [f'"{name}": {json.dumps(np.rint(array).astype(int).ravel().tolist())}' for name, array in arrays.items()]
    Path(constants.__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
