"""More work for the few pairs whose verdict it may change."""

import numpy as np
from numpy.typing import NDArray

from cdva.matching.evidence import Evidence
from cdva.matching.extent import Extents

PROMISING = 0.85  # geometric score from which a pair's neighbours are checked too
NEARLY = 0.2  # share of the evidence needed for a match from which any query keyframe's best pair is promising
AMPLE = 2.0  # times the evidence needed, from which nothing more is sought

# Of unrelated pairs with some geometry, 1 in 40 has sketches whose changes correlate by 0.5, and 1 in 3,000 by 0.8.
MOTIONS, MOTION_FACTORS = (0.5, 0.75, 0.95), (1.0, 2.0, 8.0)
WORTH_CONFIRMING = 1.2
FEWEST_CELLS, LEAST_LIKENESS = 9, 0.6
MOST_CONFIRMED = 100  # shots of a query


def look_around(evidence: Evidence, needed: float) -> None:
    """Check the neighbours of promising pairs, which the shortlist may have left out."""
    if evidence.best >= PROMISING:
        scores, bests = evidence.verdicts["score"], evidence.best_rows()
        undecided = bests[(scores[bests] >= max(PROMISING, NEARLY * needed)) & (scores[bests] < AMPLE * needed)]
        evidence.check_around(np.append(undecided, scores.argmax()))


def confirm_by_motion(evidence: Evidence, extents: Extents, strengths: NDArray[np.float64], needed: float) -> None:
    """Raise the strength of each query shot's best pair if the two sketches also change alike, as only a copy's do."""
    rows = np.flatnonzero(strengths >= max(WORTH_CONFIRMING, needed / MOTION_FACTORS[-1]))
    if not len(rows):
        return
    rows = rows[np.argsort(-strengths[rows], kind="stable")]
    rows = rows[np.sort(np.unique(evidence.query.keyframes["shot"][evidence.pairs[rows, 0]], return_index=True)[1])]
    for row in rows[strengths[rows] < AMPLE * needed][:MOST_CONFIRMED].tolist():
        alignment = extents.alignment(row)
        if alignment and len(alignment.cells[0]) >= FEWEST_CELLS and alignment.likeness >= LEAST_LIKENESS:
            raised = strengths[row] * np.interp(alignment.motion, MOTIONS, MOTION_FACTORS)
            strengths[row] = min(raised, AMPLE * needed)  # never past the pairs that were too strong to ask
