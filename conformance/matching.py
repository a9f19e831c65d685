"""The second level: stored descriptors, indexes and models open, and give the expected scores and times."""

import shutil
import tempfile
from typing import Any

import cdva
from cdva.model import load_model
from conformance.suite import FOLDER, Case, first_difference

SCORE_SHARE, SCORE_POINTS = 0.02, 0.02  # a score may be off by this share, and by so much on top
SECONDS = 0.1


def _answer(match: cdva.Match) -> dict[str, Any]:
    segments = [{"query": s.query, "reference": s.reference, "mirrored": s.mirrored} for s in match.segments]
    return {"score": match.score, "matched": match.matched, "segments": segments}


def answer_to(case: Case) -> Any:
    query = FOLDER / case["query"]
    if "index" in case:
        with (
            tempfile.TemporaryDirectory() as scratch,  # the installation may be read-only
            cdva.Index(shutil.copytree(FOLDER / case["index"], f"{scratch}/index"), create=False) as index,
        ):
            hits = [{"reference": hit.reference} | _answer(hit) for hit in index.search(query) if hit.matched]
            return {"faults": index.check(), "videos": [entry.id for entry in index.entries()], "hits": hits}
    reference = FOLDER / case["reference"]
    if "method" in case:
        method = cdva.load_method(FOLDER / case["method"])
        return _answer(method.match(method.describe(query), method.describe(reference)))
    model = load_model(FOLDER / case["model"] if "model" in case else None)
    named = {"model": model.identity.hex()} if "model" in case else {}
    return _answer(cdva.match(query, reference, model=model, config=case.get("config"))) | named


def _near(path: str, found: float, expected: float) -> bool:
    return abs(found - expected) <= (SCORE_SHARE * abs(expected) + SCORE_POINTS if path.endswith("score") else SECONDS)


def check_answer(case: Case) -> str:
    return first_difference(answer_to(case), case["expected"], _near)
