"""The pair matching of D5.3, 7.3, as printed."""

import numpy as np
from numpy.typing import NDArray

from cdva.aggregation.keys import similarities
from cdva.matching.distrat import CHANCE
from cdva.matching.evidence import Evidence
from cdva.results import Segment
from cdva.settings import Matching


def product_scores(evidence: Evidence, settings: Matching) -> NDArray[np.float64]:
    """Each query keyframe's top match scores (local - threshold) x (global - threshold); other rows score 0."""
    scores, tops = np.zeros(len(evidence.pairs)), evidence.best_rows()
    ours, theirs = evidence.query.keys, evidence.reference.keys
    alike = np.array([similarities(ours[i : i + 1], theirs[j : j + 1])[0, 0] for i, j in evidence.pairs[tops]])
    local = evidence.verdicts["score"][tops] * CHANCE
    scores[tops] = (local - settings.local_threshold).clip(0) * (alike - settings.global_threshold).clip(0)
    return scores


def outer_segment(evidence: Evidence, scores: NDArray[np.float64], threshold: float) -> Segment:
    """From the first to the last keyframe that passes, gaps included."""
    passing = evidence.pairs[(scores >= threshold) & (scores > 0)]
    sides = evidence.query.keyframes[passing[:, 0]], evidence.reference.keyframes[passing[:, 1]]
    query, reference = ((float(side["start"].min()), float(side["end"].max())) for side in sides)
    return Segment(query, reference, float(scores.max()), False)


def local_score(evidence: Evidence) -> float:
    """The best sum of inlier weights, by which the paper ranks retrieved videos."""
    return evidence.best * CHANCE
