"""The pair matching of D5.3, 7.3, as printed."""

import numpy as np

from cdva.aggregation.keys import similarities
from cdva.matching.distrat import CHANCE
from cdva.matching.evidence import Evidence
from cdva.results import Match, Segment
from cdva.settings import Matching


def product_match(evidence: Evidence, settings: Matching) -> Match:
    """Each query keyframe's top match scores (local - threshold) x (global - threshold); the best is the pair's.

    The one segment runs from the first to the last keyframe that passes.
    """
    pairs, local = evidence.pairs, evidence.verdicts["score"] * CHANCE
    tops = evidence.best_rows()
    ours, theirs = evidence.query.keys, evidence.reference.keys
    alike = np.array([similarities(ours[i : i + 1], theirs[j : j + 1])[0, 0] for i, j in pairs[tops]])
    scores = (local[tops] - settings.local_threshold).clip(0) * (alike - settings.global_threshold).clip(0)
    score = float(scores.max())
    if score == 0:
        return Match(0.0, False)
    passing = pairs[tops[scores >= min(settings.threshold, score)]]
    a, b = evidence.query.keyframes[passing[:, 0]], evidence.reference.keyframes[passing[:, 1]]
    query, reference = ((float(side["start"].min()), float(side["end"].max())) for side in (a, b))
    segment, matched = Segment(query, reference, score, False), score >= settings.threshold
    return Match(score, matched, (segment,) if matched else (), segment)
