"""From two descriptors to a score, a verdict and the stretches that they share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cdva.matching.calibration import evidence_for, score_of
from cdva.matching.evidence import Evidence
from cdva.matching.footage import Footage
from cdva.matching.pairing import likely_pairs, nearest_keys
from cdva.matching.product import outer_segment, product_scores
from cdva.matching.timeline import best_guess, shared_segments
from cdva.results import Match, Segment
from cdva.settings import Matching
from cdva.stages import Verifier, make_stage

PROMISING = 0.85  # geometric score from which the best pair's neighbours are checked too
NEARLY = 0.4  # share of the evidence for a match from which those of any query keyframe's best pair are


@dataclass(frozen=True)
class Weighed:
    evidence: Evidence
    scores: NDArray[np.float64]  # one for each of its rows

    @property
    def score(self) -> float:
        return float(self.scores.max())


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
        return self.locate(self.weigh(query, reference, pairs, len(query.keyframes) * len(reference.keyframes)))

    def weigh(
        self,
        query: Footage,
        reference: Footage,
        pairs: NDArray[np.int64],
        chances: float,
        earlier: Evidence | None = None,
    ) -> Weighed:
        """Score a shortlist drawn from `chances` keyframe pairs, together with any that were checked earlier."""
        evidence = earlier or Evidence(query, reference, self.verifier)
        evidence.check(pairs)
        if self.settings.scoring == "product":
            return Weighed(evidence, product_scores(evidence, self.settings))
        self._look_around(evidence, evidence_for(self.settings.threshold, chances))
        return Weighed(evidence, score_of(evidence.fused(self.settings.fusion), chances))

    def locate(self, weighed: Weighed) -> Match:
        """Give the verdict, and say where."""
        evidence, score, threshold = weighed.evidence, weighed.score, self.settings.threshold
        if score == 0:
            return Match(0.0, False)
        if self.settings.scoring == "product":
            segments: tuple[Segment, ...] = (outer_segment(evidence, weighed.scores, min(threshold, score)),)
        elif score >= threshold:
            segments = shared_segments(evidence, weighed.scores, threshold)
        else:
            segments = (best_guess(evidence, weighed.scores),)
        return Match(score, score >= threshold, segments if score >= threshold else (), segments[0])

    def _look_around(self, evidence: Evidence, needed: float) -> None:
        """Spend a few more checks where they may change the verdict."""
        scores = evidence.verdicts["score"]
        if scores.max() >= PROMISING:
            bests = evidence.best_rows()
            undecided = bests[(scores[bests] >= max(PROMISING, NEARLY * needed)) & (scores[bests] < needed / NEARLY)]
            evidence.check_around(np.append(undecided, scores.argmax()))
