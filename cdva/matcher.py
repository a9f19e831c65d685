"""From two descriptors to a score, a verdict and the stretches that they share."""

import numpy as np
from numpy.typing import NDArray

from cdva.matching.calibration import evidence_for, score_of
from cdva.matching.evidence import Evidence
from cdva.matching.extent import Extents
from cdva.matching.footage import Footage
from cdva.matching.pairing import likely_pairs, nearest_keys
from cdva.matching.product import product_match
from cdva.matching.timeline import shared_segments
from cdva.results import Match, Segment
from cdva.settings import Matching
from cdva.stages import Verifier, make_stage

PROMISING = 0.85  # geometric score from which the best pair's neighbours are checked too
NEARLY = 0.4  # share of the evidence for a match from which those of any query keyframe's best pair are


class Matcher:
    def __init__(self, settings: Matching) -> None:
        self.settings = settings
        self.verifier: Verifier = make_stage("verifier", settings.verifier)

    def match(self, query: Footage, reference: Footage) -> Match:
        if not len(query.keyframes) or not len(reference.keyframes):
            return Match(0.0, False)
        if self.settings.scoring == "product":
            pairs = nearest_keys(query.keys, reference.keys, self.settings.shortlist)
        else:
            pairs = likely_pairs(query.keys, reference.keys)
        return self.judge(query, reference, pairs, len(query.keyframes) * len(reference.keyframes))

    def judge(self, query: Footage, reference: Footage, pairs: NDArray[np.int64], chances: float) -> Match:
        """Match from a shortlist of keyframe pairs, which was drawn from `chances` of them."""
        evidence = Evidence(query, reference, self.verifier)
        evidence.check(pairs)
        if self.settings.scoring == "product":
            return product_match(evidence, self.settings)
        self._look_around(evidence, evidence_for(self.settings.threshold, chances))
        scores = score_of(evidence.fused(self.settings.fusion), chances)
        best = int(scores.argmax())
        score = float(scores[best])
        if score == 0:
            return Match(0.0, False)
        if score >= self.settings.threshold:
            segments = shared_segments(evidence, scores, max(self.settings.threshold, 1e-9))
            return Match(score, True, segments, segments[0])
        scene = Extents(evidence).of_scene(best)
        return Match(score, False, (), Segment(scene.query, scene.reference, score, bool(evidence.verdicts["mirrored"][best])))

    def _look_around(self, evidence: Evidence, needed: float) -> None:
        """Spend a few more checks where they may change the verdict."""
        scores = evidence.verdicts["score"]
        if scores.max() >= PROMISING:
            bests = evidence.best_rows()
            undecided = bests[(scores[bests] >= max(PROMISING, NEARLY * needed)) & (scores[bests] < needed / NEARLY)]
            evidence.check_around(np.append(undecided, scores.argmax()))
