"""The deep profile's evidence, and its fusion with geometry. Looks are bits, so none of this needs PyTorch.

Looking alike is good for ranking and poor for a verdict: two beaches look alike, and their features also line up more
often than two strangers' do. The levels come from unrelated photographs; see tools/train_deep.py.
"""

import numpy as np
from numpy.typing import NDArray

from cdva.aggregation.keys import paired_similarities
from cdva.matching.calibration import chance_rate, score_at_rate, score_of
from cdva.matching.evidence import Evidence
from cdva.matching.footage import Footage
from cdva.matching.pairing import nearest_keys

# The share of unrelated pictures whose looks correlate by more than each level, as a power of ten.
LEVELS, SHARES = (-0.05, 0.0, 0.06, 0.15, 0.3, 0.48, 1.0), (0, -0.3, -1, -2, -3, -4, -6.5)
JOINT_ALLOWANCE = 4.0  # two weak hints coincide more often than the product of their rates says
HINT_FROM, HINT_BELOW = 15.0, 29.9  # scores between which hints are squeezed, so that they rank and never match
LOOK_ALIKE_LEVELS, LOOK_ALIKE_HANDICAPS = (0.15, 0.3), (1.0, 1.4)  # how much more geometry look-alikes need
SAME_LEVEL, SAME_RATE, SAME_DECADE = 0.7, 1e-3, 0.04  # beyond all look-alikes; each such step is ten times rarer
GEOMETRY_AS_LEVEL = 0.1  # what a factor of e in geometric evidence adds to that level
PARTNERS = 2  # looks that each look is checked against, besides the pairs that the keys suggest


def comparable(query: Footage, reference: Footage) -> bool:
    return query.network != 0 and query.network == reference.network


def look_pairs(query: Footage, reference: Footage) -> NDArray[np.int64]:
    """Keyframe pairs whose looks are nearest."""
    if len(query.looks) > len(reference.looks):
        return look_pairs(reference, query)[:, ::-1]
    ours, theirs = query.looked, reference.looked
    if not len(ours) or not len(theirs):
        return np.empty((0, 2), np.int64)
    rows = nearest_keys(
        query.looks[query.keyframes["look"][ours]], reference.looks[reference.keyframes["look"][theirs]], PARTNERS
    )
    return np.column_stack([ours[rows[:, 0]], theirs[rows[:, 1]]])


def fused_scores(
    evidence: Evidence, strengths: NDArray[np.float64], chances: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each row, its score by geometry, given how alike the two look; and its score with that counted in."""
    ours, theirs = (
        side.keyframes["look"][evidence.pairs[:, k]] for k, side in enumerate((evidence.query, evidence.reference))
    )
    usable = (ours >= 0) & (theirs >= 0) & (evidence.verdicts["overlaid"] == 0)
    alike = np.where(
        usable, paired_similarities(evidence.query.looks[ours], evidence.reference.looks[theirs]), LEVELS[0]
    )
    by_geometry = score_of(strengths / np.interp(alike, LOOK_ALIKE_LEVELS, LOOK_ALIKE_HANDICAPS), chances)

    joint = JOINT_ALLOWANCE * 10 ** np.interp(alike, LEVELS, SHARES) * np.minimum(chance_rate(strengths), 1)
    hint, room = score_at_rate(joint, chances), HINT_BELOW - HINT_FROM
    hint = np.minimum(hint, HINT_FROM) + room * np.tanh(np.maximum(hint - HINT_FROM, 0) / (2 * room))
    level = alike + GEOMETRY_AS_LEVEL * np.log(np.clip(strengths, 1, np.e))
    same = score_at_rate(SAME_RATE * 10 ** ((SAME_LEVEL - level) / SAME_DECADE), chances)
    return by_geometry, np.maximum(by_geometry, np.maximum(hint, same))
